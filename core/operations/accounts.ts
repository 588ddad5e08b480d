import { createStrictObjectSchema } from '../common/schemas.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import { defineOperation } from './operation.ts';

export const listAccounts = defineOperation({
  name: 'account.list',
  summary: 'Show the health of the accounts that serve a workspace, or for the operator of all',
  access: 'manage_users',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema.optional() }),
  async run({ dependencies, actor, workspace }) {
    const health = dependencies.running?.getHealth() ?? {};
    const isOperator = actor.kind === 'operator';
    return dependencies.accounts.listConfigured(workspace?.id).map((account) => ({
      // A shared account's name, or a failure reason, may identify another tenant.
      name: isOperator || account.workspace ? account.name : null,
      channel: account.channel,
      workspace_id: account.workspace ?? null,
      state: health[account.name]?.state ?? 'starting',
      reason: (isOperator ? health[account.name]?.reason : undefined) ?? null,
    }));
  },
});
