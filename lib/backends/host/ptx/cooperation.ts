// PTX's instructions on memory, and those by which threads work together.

import { type Instruction, PTX, type Translators } from './instruction.js';

const SCOPES = 'cta|gpu|sys';
const CACHE_HINTS = 'ca|cg|cs|lu|nc|wb|wt|L1::\\w+|L2::(?:\\d+B|evict_\\w+)';

/** Only shared memory has addresses of its own. */
const isShared = (i: Instruction) =>
  i.take('global|local|const|shared(?:::cta)?')?.startsWith('shared') ?? false;

/** How a load or a store is ordered, as the start of its function's name. */
function strength(i: Instruction): string {
  i.take(`${SCOPES}|${CACHE_HINTS}|weak|v[24]`);
  if (i.take('relaxed|acquire|release')) return 'Atomic';
  return i.take('volatile|cv') ? 'Volatile' : '';
}

/** A vector is aligned as a whole. */
const vectorAt = (address: string, count: number) =>
  `auto* __at = ${address}; ::__gpu_offload::NoticeAlignment(__at, ${count} * sizeof *__at);`;

function load(i: Instruction): string {
  const name = `${PTX}${strength(i)}Load`;
  const loads = i.members(0).map((text, index) => i.write(text, `${name}(__at + ${index})`));
  return `${vectorAt(i.address(1, i.type, isShared(i)), loads.length)} ${loads.join(' ')}`;
}

function store(i: Instruction): string {
  const name = `${PTX}${strength(i)}Store`;
  const stores = i.members(1).map((text, index) => `${name}(__at + ${index}, ${i.read(text)});`);
  return `${vectorAt(i.address(0, i.type, isShared(i)), stores.length)} ${stores.join(' ')}`;
}

/** An expression for the old value. The address is operand `first`. */
function atomic(i: Instruction, first: number): string {
  const releases = i.take('release|acq_rel');
  i.take(`${SCOPES}|relaxed|acquire|noftz`);
  const operation = i.take('add|and|or|xor|min|max|inc|dec|exch|cas') ?? i.refuse();
  const values = i.operands.slice(first + 1).map((text) => i.read(text));
  const call = `${PTX}atom_${operation}(${i.address(first, i.type, isShared(i))}, ${values.join(', ')})`;
  return releases ? `(::__gpu_offload::NoticeRelease(), ${call})` : call;
}

function fence(i: Instruction): string {
  i.take('sc|acq_rel|acquire|release');
  return i.take(`${SCOPES}|gl`) === 'cta' ? '::__threadfence_block();' : '::__threadfence();';
}

/** The forms from before Volta, with no mask, no longer assemble. */
function mask(i: Instruction): string {
  return i.take('sync') ? i.read(i.operands.length - 1, 'u32') : i.refuse();
}

function shuffle(i: Instruction): string {
  const [target = '', isInRange = '_'] = i.operand(0).split('|');
  const source = `${PTX}lane_${i.take('up|down|bfly|idx') ?? i.refuse()}(${i.read(2)}, ${i.read(3)})`;
  const value = `::__shfl_sync(${mask(i)}, ${i.read(1)}, __source < 0 ? ::__gpu_offload::Lane() : __source)`;
  return `int __source = ${source}; ${i.write(target, value)} ${i.write(isInRange, '__source >= 0', 'pred')}`;
}

const acrossWarp =
  (name: (i: Instruction) => string | undefined, source?: string, result?: string) => (i: Instruction) =>
    i.write(0, `::__${name(i) ?? i.refuse()}_sync(${mask(i)}, ${i.read(1, source)})`, result);

function barrier(i: Instruction): string {
  if (i.take('warp')) return `::__syncwarp(${mask(i)});`;
  i.take('cta|aligned');
  return i.take('sync') && i.operands.join() === '0' ? '::__syncthreads();' : i.refuse('a named barrier');
}

function memoryBarrier(i: Instruction): string {
  const shared = isShared(i);
  const at = (index: number) => i.address(index, 'u64', shared);
  i.take('cta|acquire|release');
  if (i.take('init')) return `${PTX}InitBarrier(${at(0)}, ${i.read(1, 'u32')});`;
  if (i.take('inval')) return '';
  if (i.take('test_wait')) {
    const phase = i.take('parity') ? i.read(2, 'u32') : `${i.read(2)} >> 63`;
    return i.write(0, `${PTX}HasPassed(${at(1)}, ${phase})`, 'pred');
  }
  const drops = (i.take('arrive|arrive_drop') ?? i.refuse()) === 'arrive_drop';
  i.take('noComplete');
  return i.write(0, `${PTX}Arrive(${at(1)}, ${i.operands[2] ? i.read(2, 'u32') : 1}, ${drops})`);
}

/** A copy is done at once, so there is never one to wait for. */
function copy(i: Instruction): string {
  if (!i.take('async')) i.refuse();
  if (i.take('commit_group|wait_group|wait_all')) return '';
  const shared = isShared(i);
  if (i.take('mbarrier') && i.take('arrive'))
    return i.take('noinc') ? `${PTX}Arrive(${i.address(0, 'u64', shared)}, 1, false);` : '';
  i.take(CACHE_HINTS);
  const sizes = [2, i.operands.length - 1].map((index) => i.read(index, 'u32'));
  if (i.operands[3] && i.isPredicate(3)) sizes[1] = `${i.read(3, 'pred')} ? 0 : ${sizes[0]}`;
  return `${PTX}Copy(${i.address(0, 'u8', true)}, ${i.address(1, 'u8', false)}, ${sizes.join(', ')});`;
}

function multiplyMatrices(i: Instruction): string {
  const shape = i.take(`m16n8k(?:4|8|16|32)|m8n8k16${i.type === 'f64' ? '|m8n8k4' : ''}`) ?? i.refuse();
  const [d = '', ...sources] = i.types.map((type) => type.replace('tf32', 'f32'));
  if (sources.length !== 3) i.refuse();
  // Only the shape that is refused has other layouts.
  i.take('sync|aligned|row|col');
  const word = d === 'f64' ? 'u64' : 'u32';
  const operands = sources.map(
    (type, index) => `${PTX}Unpack<${PTX}${type}>(${i.members(index + 1).map((text) => i.read(text, word))})`,
  );
  const name = `${PTX}Multiply<${shape.match(/\d+/g)}, ${PTX}${d}, ${PTX}${word}>`;
  const stores = i.members(0).map((text, index) => i.write(text, `__product.values[${index}]`, word));
  return `auto __product = ${name}(${operands}, ${i.take('satfinite') !== undefined}); ${stores.join(' ')}`;
}

function loadMatrices(i: Instruction): string {
  i.take('sync|aligned|m8n8|x[124]');
  const isTransposed = i.take('trans') !== undefined;
  const loads = i
    .members(0)
    .map((text, index) => i.write(text, `${PTX}LoadMatrix(__row, ${index}, ${isTransposed})`, 'u32'));
  return `auto* __row = ${i.address(1, 'u16', isShared(i))}; ${loads.join(' ')}`;
}

function convertAddress(i: Instruction): string {
  const isFromGeneric = i.take('to');
  if (!isShared(i)) return i.write(0, i.read(1));
  return i.write(
    0,
    isFromGeneric
      ? `::__cvta_generic_to_shared((void*)${i.read(1)})`
      : `${PTX}u64(${PTX}Shared(${i.read(1)}))`,
  );
}

function testAddress(i: Instruction): string {
  const space = i.take('global|shared|local') ?? i.refuse();
  const name = `::__is${space[0]?.toUpperCase()}${space.slice(1)}`;
  return i.write(0, `${name}((void*)${i.read(1, 'u64')})`, 'pred');
}

function prefetch(i: Instruction): string {
  i.take(`global|local|L1|L2|${CACHE_HINTS}`);
  return '';
}

export const COOPERATION: Translators = {
  ld: load,
  ldu: load,
  st: store,
  atom: (i) => i.write(0, atomic(i, 1)),
  red: (i) => `${atomic(i, 0)};`,
  membar: fence,
  fence,
  prefetch,
  cvta: convertAddress,
  isspacep: testAddress,
  cp: copy,
  mma: multiplyMatrices,
  ldmatrix: loadMatrices,
  shfl: shuffle,
  vote: acrossWarp((i) => i.take('all|any|uni|ballot'), 'pred'),
  match: acrossWarp((i) => i.take('any') && 'match_any', undefined, 'u32'),
  redux: acrossWarp((i) =>
    i.type === 'f32' ? undefined : `reduce_${i.take('add|min|max|and|or|xor') ?? i.refuse()}`,
  ),
  activemask: (i) => i.write(0, '::__activemask()'),
  bar: barrier,
  barrier,
  mbarrier: memoryBarrier,
  nanosleep: (i) => `::__nanosleep(${i.read(0)});`,
  trap: () => '::__trap();',
};
