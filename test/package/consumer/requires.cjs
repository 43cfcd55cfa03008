// Importing and requiring give the very same functions, and so one copy of the library's state.
const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');

const manifest = JSON.parse(readFileSync('node_modules/gpu-offload/package.json', 'utf8'));
for (const path of Object.keys(manifest.exports).filter((each) => /^\.(\/\w+)?$/.test(each))) {
  const name = `gpu-offload${path.slice(1)}`;
  const required = require(name);
  import(name).then((imported) => assert.deepEqual({ ...required }, { ...imported }));
}
