/** The last of `items`, which are in order of `keyOf`, whose key is at most `most`. */
export function lastUpTo<T>(items: readonly T[], keyOf: (item: T) => number, most: number): T | undefined {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keyOf(items[middle] as T) <= most) low = middle + 1;
    else high = middle;
  }
  return items[low - 1];
}
