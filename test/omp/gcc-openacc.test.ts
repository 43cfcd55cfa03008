import { regionCases } from './cases.js';

for (const file of ['openacc', 'openacc.so', 'openacc-stripped']) regionCases('gcc-12', file, 'openacc');
