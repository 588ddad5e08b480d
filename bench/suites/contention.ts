import { MEMORY_CAP_MIB } from '../contention/capped-process.ts';
import { INPUT_ABUSES } from '../contention/input-abuses.ts';
import { DIED_METRIC, LOST_METRIC, RATIO_METRIC, runAbuse } from '../contention/run-abuse.ts';
import { SCHEDULING_ABUSES } from '../contention/scheduling-abuses.ts';
import { STORE_ABUSES } from '../contention/store-abuses.ts';
import { BACKENDS } from '../contention/stores.ts';
import type { Case, Suite } from '../suite.ts';

const ABUSES = [...INPUT_ABUSES, ...SCHEDULING_ABUSES, ...STORE_ABUSES];

const cases = BACKENDS.flatMap((backend) =>
  ABUSES.map(
    (abuse): Case => ({
      name: `${abuse.name}-${backend}`,
      runs: 1,
      run: (options) => runAbuse(abuse, backend, options),
    }),
  ),
);

export const contentionSuite: Suite = {
  name: 'contention',
  description: [
    `A quiet workspace chats against an instant model while another runs an abuse, in ${MEMORY_CAP_MIB} MiB. Each ` +
      'abuse runs at ten times the usual size and at the limit. Its two sizes and, after the semicolon, its evidence:\n',
    ...ABUSES.map(({ name, sizes, description }) => `- ${name}: ${sizes.tenfold} and ${sizes.limit} ${description}`),
  ].join('\n'),
  cases,
  targets: cases.flatMap(({ name: caseName }) => [
    { caseName, metric: RATIO_METRIC, max: 10 },
    { caseName, metric: DIED_METRIC, max: 0 },
    { caseName, metric: LOST_METRIC, max: 0 },
  ]),
};
