import { regionCases } from './cases.js';

for (const file of ['regions', 'regions.so']) regionCases('gcc-12', file);
