/** Measured values, keyed by column heading. */
export type Metrics = Record<string, number>;

export interface RunOptions {
  /** Measured messages from each user. */
  turns: number;
  /** Divides the numbers of users and messages. */
  shrink: number;
  /** To be passed to `node`, for profiling. */
  nodeOptions: string[];
}

/** One line of a table. */
export interface Case {
  name: string;
  /** The run count when `--runs` is absent. Defaults to 3. */
  runs?: number;
  run(options: RunOptions): Promise<Metrics>;
}

/** An upper bound on a case's metric: absolute, or as a multiple of the same metric of the case `baseline`. */
export interface Target {
  caseName: string;
  metric: string;
  baseline?: string;
  max: number;
}

export interface Suite {
  name: string;
  /** The method, printed above the tables. */
  description: string;
  cases: Case[];
  targets: Target[];
}

/** Interpolates linearly between adjacent values. */
export function computeQuantile(values: number[], fraction: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * fraction;
  const [below, above] = [Number(sorted[Math.floor(position)]), Number(sorted[Math.ceil(position)])];
  return below + (above - below) * (position % 1);
}

export const computeMedian = (values: number[]): number => computeQuantile(values, 0.5);
