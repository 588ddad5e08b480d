/** A failure injected into the next calls of one method. */
export interface InjectedFailure<Failure, Params> {
  name: string;
  failure: Failure;
  /** The number of calls that will still fail. */
  times: number;
  /** Only calls that satisfy this predicate fail. */
  when?: (params: Params) => boolean;
}

/** The failures injected into a mock platform. They apply in insertion order. */
export class FailureInjector<Failure, Params = void> {
  #failures: InjectedFailure<Failure, Params>[] = [];

  add(injected: InjectedFailure<Failure, Params>): InjectedFailure<Failure, Params> {
    this.#failures = [...this.#failures.filter(({ times }) => times > 0), injected];
    return injected;
  }

  /** Returns the injected failure for this call, if any. */
  take(name: string, params: Params): Failure | undefined {
    const injected = this.#failures.find(
      (candidate) => candidate.name === name && candidate.times > 0 && candidate.when?.(params) !== false,
    );
    if (injected) injected.times--;
    return injected?.failure;
  }
}
