// Joins the modules that tsc wrote into the few files of dist/joined, which are what the package runs: Node takes
// several times longer to load them one by one. They are CommonJS, which is all that Jest loads by default. Each entry
// point's ES module requires the same files, so there is one copy of the library however it is reached.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { relative, resolve } from 'node:path';
import { parse } from 'acorn';
import { build } from 'rolldown';
import { transformSync } from 'rolldown/utils';

const FOLDER = 'dist/joined';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const ENTRY_POINTS = Object.keys(manifest.exports)
  .filter((path) => /^\.(\/\w+)?$/.test(path))
  .map((path) => ({
    name: path.slice(2) || 'index',
    specifier: manifest.name + path.slice(1),
    module: `${path.slice(1)}/index.js`,
  }));

const BUNDLED = JSON.stringify(
  `${manifest.name} cannot be bundled, since it needs its native addon and headers. Mark ${manifest.name} and ` +
    `${manifest.name}/* as external in your bundler's configuration, and install the package where the bundle runs.`,
);

/** Modules find the addon and the headers from their own place, so each keeps its `import.meta.url`. */
const keepModuleUrls = {
  name: 'keep-module-urls',
  /** @param {string} code @param {string} file */
  transform(code, file) {
    if (!code.includes('import.meta.url')) return undefined;
    const path = JSON.stringify(relative(FOLDER, file));
    const original = `require('node:url').pathToFileURL(require('node:path').join(__dirname, ${path})).href`;
    return transformSync(file, code, { define: { 'import.meta.url': original } }).code;
  },
};

const standInForBuffers = {
  name: 'stand-in-for-buffers',
  resolveId: (source, importer) =>
    importer === resolve('dist/index.js') && source === './api/buffer.js'
      ? resolve('dist/api/buffer-stand-in.js')
      : null,
};

function asCommonJs(node) {
  const pair = (key, value) => (key.name === value.name ? key.name : `${key.name}: ${value.name}`);
  if (node.type === 'ExportNamedDeclaration')
    return `module.exports = { ${node.specifiers.map((each) => pair(each.exported, each.local)).join(', ')} };`;
  const required = `require(${node.source.raw})`;
  const named = node.specifiers.filter((each) => each.imported);
  const whole = node.specifiers.filter((each) => !each.imported);
  return [
    `const { ${named.map((each) => pair(each.imported, each.local)).join(', ')} } = ${required};`,
    ...whole.map((each) => `const ${each.local.name} = ${required};`),
  ].join('\n');
}

/**
 * Rolldown's own CommonJS looks every import up at each use, which is slow, and would see the fake timers that tests
 * put into node:timers. No export here is ever assigned again, so each can be a constant.
 */
const toCommonJs = {
  name: 'to-commonjs',
  renderChunk(code, { isEntry }) {
    let text = code;
    for (const node of parse(code, { ecmaVersion: 'latest', sourceType: 'module' }).body.toReversed()) {
      if (/^(Import|Export)/.test(node.type))
        text = text.slice(0, node.start) + asCommonJs(node) + text.slice(node.end);
    }
    text = text.replace(/\bimport\(("[^"]+")\)/g, 'Promise.resolve(require($1))');
    // A bundler's stand-in for `module` has no file.
    const guard = isEntry ? `if (!module.filename) throw new Error(${BUNDLED});\n` : '';
    return text.replace(/^(#!.*\n)?/, `$1'use strict';\n${guard}`);
  },
};

/** Bundlers cannot follow this `require`, so a bundle too takes the installed package. */
const esModule = (specifier, names) => `import * as loader from 'node:module';

let library;
try {
  library = Reflect.get(loader, 'createRequire')(import.meta.url ?? __filename);
  library.resolve('${specifier}');
} catch (cause) {
  throw new Error(${BUNDLED}, { cause });
}

export const { ${names.join(', ')} } = library('${specifier}');
`;

const globals = resolve('dist/base/node-globals.js');
await build({
  input: {
    ...Object.fromEntries(ENTRY_POINTS.map(({ name, module }) => [name, `dist${module}`])),
    command: 'dist/cli/main.js',
  },
  platform: 'node',
  plugins: [standInForBuffers, keepModuleUrls, toCommonJs],
  transform: {
    inject: {
      performance: [globals, 'performance'],
      queueMicrotask: [globals, 'queueMicrotask'],
      structuredClone: [globals, 'structuredClone'],
      'process.nextTick': [globals, 'nextTick'],
    },
  },
  output: {
    dir: FOLDER,
    entryFileNames: '[name].cjs',
    chunkFileNames: 'shared-[hash].cjs',
    comments: false,
    keepNames: true,
    minifyInternalExports: false,
    polyfillRequire: false,
  },
});

// The types too are CommonJS, which both kinds of module can import.
writeFileSync('dist/types/package.json', '{ "type": "commonjs" }\n');
for (const { name, specifier, module } of ENTRY_POINTS) {
  const names = Object.keys(createRequire(import.meta.url)(specifier));
  writeFileSync(`${FOLDER}/${name}.js`, esModule(specifier, names));
  for (const extension of ['d.ts', 'd.cts'])
    writeFileSync(`${FOLDER}/${name}.${extension}`, `export * from '../types${module}';\n`);
}
