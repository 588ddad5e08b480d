import type { Driver } from '../../testing/adapter-contract/driver.ts';
import { type DeclareTest, defineAdapterContractTests } from '../../testing/adapter-contract/suite.ts';
import { ProjectHarness } from './harness.ts';

/** The public `adapterContract`, on the store that the current vitest project selects. */
export function adapterContract(driver: Driver, test: DeclareTest): void {
  defineAdapterContractTests(driver, test, ProjectHarness.start);
}
