// The path is from build/doc-samples, where this folder is copied to.
export type { Kernels } from '../../test/fixtures/bundles/version-1.bundle.js';
