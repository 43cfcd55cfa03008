// How samples become the figures of the table.

export interface Metric {
  readonly unit: string;
  /** The figure that is shown first and held to the targets. */
  readonly statistic: 'median' | 'p99';
  fromSample(sample: number, bytes: number): number;
}

export const KiB = 2 ** 10;
export const MiB = 2 ** 20;
export const GiB = 2 ** 30;

export const TIME: Metric = { unit: 'µs', statistic: 'median', fromSample: (seconds) => seconds * 1e6 };
export const LONG_TIME: Metric = { unit: 'ms', statistic: 'median', fromSample: (seconds) => seconds * 1e3 };
export const RATE: Metric = { unit: 'frames/s', statistic: 'median', fromSample: (seconds) => 1 / seconds };
export const TIME_PER_GIB: Metric = {
  unit: 'ms/GiB',
  statistic: 'median',
  fromSample: (seconds, bytes) => (seconds * 1e3 * GiB) / bytes,
};
export const DELAY: Metric = { unit: 'ms', statistic: 'p99', fromSample: (seconds) => seconds * 1e3 };
export const SHARE: Metric = { unit: '%', statistic: 'median', fromSample: (fraction) => fraction * 100 };
export const SIZE: Metric = { unit: 'MiB', statistic: 'median', fromSample: (bytes) => bytes / MiB };

/** Bytes a second, for a call that reads or writes this many whole arrays. */
export function bandwidth(arrays: number): Metric {
  return {
    unit: 'GB/s',
    statistic: 'median',
    fromSample: (seconds, bytes) => (arrays * bytes) / seconds / 1e9,
  };
}
