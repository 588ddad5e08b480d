import type { ScopedStore } from '../../store/scoped/tenant-repositories.ts';
import type { Store } from '../../store/store.ts';
import { createWorkspaceNotFoundError } from '../i18n/errors/general.ts';

/** One workspace's store, for work that spans transactions. Its writes reject once the workspace is deleted. */
export function createWorkspaceStore(store: Store, tenant: string): ScopedStore {
  return {
    read: (work) => store.read((tx) => work(tx.workspace(tenant))),
    write: (work) =>
      store.write(async (tx) => {
        if (!(await tx.workspaces.lockAgainstDeletion(tenant))) throw createWorkspaceNotFoundError();
        return work(tx.workspace(tenant));
      }),
  };
}
