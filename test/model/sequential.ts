// What a program would give if each step ended before the next began. Spoilt contents are undefined.

export const BUFFERS = 4;

/** The steps that write a buffer and take a signal. */
export const ABORTABLE = ['write', 'run-buffer'];

/** An aborted call may have come too late to stop, or in time, or have left its target half written. */
const FATES = ['done', 'dropped', 'spoilt'];

/** Every way of giving each of the steps a fate. */
export const fatesFor = (indexes) =>
  indexes.reduce(
    (ways, index) => ways.flatMap((way) => FATES.map((fate) => ({ ...way, [index]: fate }))),
    [{}],
  );

export const ramp = (indexes, start) => indexes.map((index) => start + index);

const plus = (x, y) => x && y && x.map((value, index) => value + y[index]);

/** The elements at `indexes` of each result, by step. The buffers' final contents follow the last step. */
export function simulate({ length, steps }, indexes, fates) {
  const constant = (value) => indexes.map(() => value);
  const model = Array.from({ length: BUFFERS }, () => constant(0));
  const results = new Map();
  for (const [index, { kind, a, b, c, value }] of steps.entries()) {
    const fate = fates[index];
    if (fate === 'dropped') continue;
    if (fate === 'spoilt') model[kind === 'write' ? a : b] = undefined;
    else if (kind === 'write' || kind === 'upload') model[a] = ramp(indexes, value);
    else if (kind === 'replace') model[a] = constant(0);
    else if (kind === 'read') results.set(index, model[a]);
    else if (kind === 'copy') model[b] = model[a];
    else if (kind === 'add') model[a] = plus(model[a], constant(value));
    // A kernel may read what it is given to write, so it does not mend it.
    else if (kind === 'sum' || kind === 'graph') model[c] &&= plus(model[a], model[b]);
    else if (kind === 'run-buffer') model[b] &&= plus(ramp(indexes, value), model[a]);
    else if (kind === 'run') results.set(index, plus(model[a], ramp(indexes, value)));
    else if (kind === 'fill') {
      const before = length === 1 ? constant(0) : model[a];
      model[a] = before?.map((old, sample) => (indexes[sample] < length >> 1 ? old : value));
    }
  }
  for (const [index, contents] of model.entries()) results.set(steps.length + index, contents);
  return results;
}
