import { z } from 'zod';
import { createIntegerSchema, createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';

/** A workspace's secret, as written in an `env` or `headers` value. */
export const SECRET_REFERENCE = /\{\{\s*secret\.([A-Za-z_][\w.-]*)\s*\}\}/g;
const SECRET_REFERENCE_PREFIX = /\{\{\s*secret/i;

const secretTemplateSchema = z
  .string()
  .refine(
    (value) => !SECRET_REFERENCE_PREFIX.test(value.replace(SECRET_REFERENCE, '')),
    'must name a secret as {{secret.NAME}}',
  );

const noSecretReferenceCheck = z.refine<string>(
  (value) => !SECRET_REFERENCE_PREFIX.test(value),
  'cannot hold {{secret.NAME}}: pass the secret in env or headers',
);

// Not `httpUrlSchema`, which removes the trailing slash that some servers require.
const serverUrlSchema = z
  .url({ protocol: /^https?$/, error: 'must be an http:// or https:// address' })
  .refine((url) => !/^\w+:\/\/[^/?#]*@/.test(url), 'cannot hold a user name or password: use headers');

/** One `[mcp.<name>]` table. */
export const mcpServerSchema = createStrictObjectSchema({
  command: nonEmptyStringSchema.check(noSecretReferenceCheck).optional(),
  args: z.array(z.string().check(noSecretReferenceCheck)).optional(),
  env: z.record(z.string().regex(/^[^=\s]+$/, 'is not a variable name'), secretTemplateSchema).optional(),
  url: serverUrlSchema.check(noSecretReferenceCheck).optional(),
  headers: z.record(z.string().regex(/^[\w.-]+$/, 'is not a header name'), secretTemplateSchema).optional(),
  workspaces: z.array(workspaceIdSchema).min(1, 'must name at least one workspace'),
  timeout_seconds: createIntegerSchema(1).default(60),
}).superRefine((server, context) => {
  if ((server.command === undefined) === (server.url === undefined)) {
    context.addIssue({ code: 'custom', message: 'needs either command (a program to start) or url, but not both' });
    return;
  }
  for (const key of server.url ? (['args', 'env'] as const) : (['headers'] as const)) {
    const message = `belongs to a server with ${server.url ? 'command' : 'url'}`;
    if (server[key]) context.addIssue({ code: 'custom', path: [key], message });
  }
});

export type McpServerConfig = z.output<typeof mcpServerSchema>;

/** The servers that exist in a workspace, by name. */
export function listWorkspaceServers(
  servers: Readonly<Record<string, McpServerConfig>>,
  workspaceId: string,
): [string, McpServerConfig][] {
  return Object.entries(servers).filter(([, server]) => server.workspaces.includes(workspaceId));
}

/** The names of the secrets that the server references, in upper case as the vault stores them. */
export function listRequiredSecrets(server: McpServerConfig): string[] {
  const references = Object.values({ ...server.env, ...server.headers }).flatMap((value) => [
    ...value.matchAll(SECRET_REFERENCE),
  ]);
  return [...new Set(references.map(([, name = '']) => name.toUpperCase()))];
}
