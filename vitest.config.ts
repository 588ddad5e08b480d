import { defineConfig } from 'vitest/config';
import { findPostgresBinDirectory } from './test/helpers/postgres-server.ts';

const postgres = findPostgresBinDirectory() !== undefined;
if (!postgres && process.env.CI) throw new Error('CI must run the Postgres suites: install postgresql');
if (!postgres) process.stderr.write('SKIPPED: every Postgres suite, because its server programs are not installed.\n');

const ONLY_ON_POSTGRES = ['test/postgres/**/*.test.ts'];
/** These break SQLite's files. test/postgres has their counterparts. */
const ONLY_ON_SQLITE = ['test/store/sqlite.test.ts', 'test/e2e/store-faults.test.ts'];
/** The released examples in test/fixtures include a `node:test` file. */
const NEVER_COLLECTED = ['**/node_modules/**', 'test/fixtures/**'];
/** With FOYER_TEST_ALL set, every other suite runs on Postgres too. */
const ON_BOTH = ['test/{e2e,store}/**/*.test.ts'];

export default defineConfig({
  test: {
    // Generous, so that a busy machine fails nothing: no test asserts on time.
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 10 } },
    // Most files wait on sockets and child processes for part of their time.
    maxWorkers: 4,
    // Loading the source again for each file would take a quarter of the run.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    projects: [
      {
        extends: true,
        test: {
          name: 'sqlite',
          include: ['test/**/*.test.ts'],
          exclude: [...ONLY_ON_POSTGRES, ...NEVER_COLLECTED],
        },
      },
      ...(postgres
        ? [
            {
              extends: true as const,
              test: {
                name: 'postgres',
                globalSetup: ['test/helpers/global-setup.ts'],
                include: [...ONLY_ON_POSTGRES, ...(process.env.FOYER_TEST_ALL ? ['test/**/*.test.ts'] : ON_BOTH)],
                exclude: [...ONLY_ON_SQLITE, ...NEVER_COLLECTED],
                env: { FOYER_TEST_STORE: 'postgres' },
              },
            },
          ]
        : []),
    ],
  },
});
