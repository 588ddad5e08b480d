import { z } from 'zod';
import { formatIsoTime } from '../common/clock.ts';
import { createStrictObjectSchema, secretSchema } from '../common/schemas.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import { createNotFoundError } from '../i18n/errors/general.ts';
import { createSecretLimitError } from '../i18n/errors/storage.ts';
import { Vault } from '../secrets/vault.ts';
import { defineOperation } from './operation.ts';

const MAX_SECRET_LENGTH = 65_536;
const MAX_SECRET_COUNT = 200;

const secretKeyShape = {
  workspace: workspaceIdSchema,
  name: z
    .string()
    .trim()
    .regex(/^[A-Za-z_][\w.-]{0,63}$/, 'must be up to 64 letters, digits, _ . and -, such as OPENAI_API_KEY'),
};

export const setSecret = defineOperation({
  name: 'secret.set',
  summary: 'Store a secret. It can never be read back',
  access: 'manage_workspace',
  input: createStrictObjectSchema({
    ...secretKeyShape,
    value: secretSchema.max(MAX_SECRET_LENGTH, `must be at most ${MAX_SECRET_LENGTH} characters`),
  }),
  async run({ tx, dependencies, workspace, audit }, { name, value }) {
    const secrets = await tx.workspace(workspace.tenant).secrets.list();
    const isReplacement = secrets.some((secret) => secret.name.toUpperCase() === name.toUpperCase());
    if (!isReplacement && secrets.length >= MAX_SECRET_COUNT) throw createSecretLimitError(MAX_SECRET_COUNT);
    await new Vault(tx, dependencies, workspace.tenant).set(name, value);
    await audit({ target: name });
    return { workspace_id: workspace.id, name };
  },
});

export const listSecrets = defineOperation({
  name: 'secret.list',
  summary: "List the names of a workspace's secrets",
  access: 'manage_workspace',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run({ tx, workspace }) {
    const secrets = await tx.workspace(workspace.tenant).secrets.list();
    return secrets.map(({ name, updated_at }) => ({ name, updated_at: formatIsoTime(updated_at) }));
  },
});

export const removeSecret = defineOperation({
  name: 'secret.remove',
  summary: 'Remove a secret',
  access: 'manage_workspace',
  input: createStrictObjectSchema(secretKeyShape),
  async run({ tx, dependencies, workspace, audit }, { name }) {
    if (!(await new Vault(tx, dependencies, workspace.tenant).remove(name))) throw createNotFoundError();
    await audit({ target: name });
    return { workspace_id: workspace.id, name };
  },
});
