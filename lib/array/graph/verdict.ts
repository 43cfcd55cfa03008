/** The outcome of the checks that some elements depend on. The device makes them, so it is known only later. */
export class Verdict {
  isKnown = false;
  error: unknown;
  /** It never rejects. */
  readonly known: Promise<void>;

  /** `outcome` resolves with the error or its `Failure`, if there is one. */
  constructor(outcome: Promise<unknown>) {
    const settle = (error: unknown) => {
      this.isKnown = true;
      this.error = error;
    };
    this.known = outcome.then(settle, settle);
  }

  /** Rejects with the error, if there is one. */
  async passing(): Promise<void> {
    await this.known;
    if (this.error !== undefined) throw this.error;
  }

  /** Undefined for one that is known to be good. */
  static pending(verdict: Verdict | undefined): Verdict | undefined {
    return verdict?.isKnown && verdict.error === undefined ? undefined : verdict;
  }

  static join(one: Verdict | undefined, other: Verdict | undefined): Verdict | undefined {
    const [first, second] = [Verdict.pending(one), Verdict.pending(other)];
    if (!first || !second || first === second || first.isKnown) return first ?? second;
    return new Verdict(Promise.all([first.known, second.known]).then(() => first.error ?? second.error));
  }
}
