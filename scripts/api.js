// Writes the API report and docs/api.md from the built types. With --check it writes neither, and fails if
// either is stale.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { renderReference } from './typedoc.js';

const SCRATCH = 'build/api';

/** API Extractor takes one module, so each entry point is a namespace of that one. */
function extractReport(entryPoints) {
  const all = `${SCRATCH}/all.d.ts`;
  const lines = entryPoints.map(
    ({ namespace, types }) => `import * as ${namespace} from '../../${types}'; export { ${namespace} };`,
  );
  writeFileSync(all, lines.join('\n'));
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: process.cwd(),
      mainEntryPointFilePath: all,
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { extends: './tsconfig.json', include: [], files: [all] } },
      apiReport: {
        enabled: true,
        reportFolder: SCRATCH,
        reportTempFolder: `${SCRATCH}/new`,
        includeForgottenExports: true,
      },
    },
  });
  const { succeeded } = Extractor.invoke(config, {
    localBuild: true,
    messageCallback(message) {
      message.handled = message.logLevel !== 'error';
    },
  });
  if (!succeeded) throw new Error('API Extractor failed; see above');
  return readFileSync(`${SCRATCH}/gpu-offload.api.md`, 'utf8');
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const entryPoints = await Promise.all(
  Object.keys(manifest.exports).map(async (path) => {
    const types = `dist/types${path.slice(1)}/index.d.ts`;
    const specifier = manifest.name + path.slice(1);
    const values = Object.keys(await import(specifier));
    return { specifier, namespace: path.slice(2) || 'main', types, values };
  }),
);
mkdirSync(SCRATCH, { recursive: true });
const files = {
  'test/package/gpu-offload.api.md': extractReport(entryPoints),
  'docs/api.md': await renderReference(entryPoints, SCRATCH),
};

for (const [file, text] of Object.entries(files)) {
  if (existsSync(file) && readFileSync(file, 'utf8') === text) continue;
  if (process.argv.includes('--check')) {
    console.error(`${file} is stale. Run "npm run api", and commit the difference if you meant it.`);
    process.exitCode = 1;
  } else {
    writeFileSync(file, text);
    console.error(`Updated ${file}`);
  }
}
