import { z } from 'zod';
import {
  allowUnlimited,
  createEnumSchema,
  createIntegerSchema,
  createStrictObjectSchema,
  httpUrlSchema,
  nonEmptyStringSchema,
  postgresUrlSchema,
  secretSchema,
  urlRequiresBackendCheck,
} from '../common/schemas.ts';
import { isTemporaryUserId, userIdSchema, workspaceIdSchema } from '../contracts/ids.ts';
import { firstContactSchema, hasMinRole, roleSchema } from '../contracts/roles.ts';
import { languageSchema } from './locale-schemas.ts';
import { mcpServerSchema } from './mcp.ts';
import { layerShape, messageLimitShape, overlayShape } from './overlay.ts';

const DEFAULT_BACKEND = 'sqlite';
const KIB = 1024;
const MIB = 1024 * KIB;

/** Hosting platforms pass the port in an environment variable, which expands to a string. */
const portSchema = z.preprocess(
  (port: number | string) => (typeof port === 'string' && /^\s*\d+\s*$/.test(port) ? Number(port) : port),
  createIntegerSchema(0).max(65_535, 'must be at most 65535'),
);

/** The name of an account, a provider or a server. It appears in URLs, logs and tool names. */
const tableNameSchema = z.string().regex(/^[A-Za-z0-9][\w-]{0,62}$/, 'must be a name of letters, digits, _ and -');

const providerSchema = createStrictObjectSchema({
  type: nonEmptyStringSchema.toLowerCase().optional(),
  api_key: secretSchema.optional(),
  api_url: httpUrlSchema.optional(),
  stream: z.boolean().default(true),
  timeout_seconds: z.number().positive().default(120),
  models: z.array(nonEmptyStringSchema).default([]),
  transcription_models: z.array(nonEmptyStringSchema).optional(),
  workspaces: z.array(workspaceIdSchema).optional(),
});
export type ProviderTable = z.output<typeof providerSchema>;

/** Dollars per million tokens or, for `audio_minute`, per minute. */
const priceRateSchema = z.number().min(0, 'must not be negative');
const priceSchema = createStrictObjectSchema({
  input: priceRateSchema.optional(),
  output: priceRateSchema.optional(),
  cache_read: priceRateSchema.optional(),
  cache_write: priceRateSchema.optional(),
  audio_minute: priceRateSchema.optional(),
}).superRefine((price, context) => {
  for (const key of ['input', 'output'] as const)
    if (price[key] === undefined && price.audio_minute === undefined)
      context.addIssue({ code: 'custom', path: [key], message: 'is required' });
});

const identitySchema = createStrictObjectSchema({
  enabled: z.boolean().default(true),
  default_workspace: workspaceIdSchema.default('default'),
  allow_workspace_creation: z.boolean().default(false),
  max_workspaces: createIntegerSchema(1).default(100),
  first_contact: firstContactSchema.default('member'),
  profiles: createStrictObjectSchema({
    // The default is applied after `urlRequiresBackendCheck`, which must see whether the key was set.
    backend: createEnumSchema(['sqlite', 'memory', 'postgres']).optional().meta({ default: DEFAULT_BACKEND }),
    url: postgresUrlSchema.optional(),
    connections: createIntegerSchema(2).default(10),
    path: nonEmptyStringSchema.default('~/.local/share/foyer/foyer.db'),
  })
    .check(urlRequiresBackendCheck)
    .transform((store) => ({ ...store, backend: store.backend ?? DEFAULT_BACKEND }))
    .prefault({}),
  cross_workspace: createStrictObjectSchema({
    admin_cross_access: z.boolean().default(false),
    grants: z
      .array(
        createStrictObjectSchema({
          user_id: userIdSchema,
          workspaces: z.array(workspaceIdSchema),
          role: roleSchema.default('member'),
        }).refine(
          ({ user_id, role }) => !(isTemporaryUserId(user_id) && hasMinRole(role, 'admin')),
          'this WeChat id changes at each login, so it cannot hold a role above member',
        ),
      )
      .default([]),
  }).prefault({}),
});

/** The keys that every `[channels.<name>]` takes. Its platform adds the rest. */
export const accountShape = {
  type: nonEmptyStringSchema.toLowerCase().optional(),
  workspace: workspaceIdSchema.optional(),
  first_contact: firstContactSchema.optional(),
  language: languageSchema.optional(),
  mention_only: z.boolean().default(true),
  streaming: z.boolean().default(true),
  api_url: httpUrlSchema.optional(),
};

export const configFileSchema = createStrictObjectSchema({
  ...layerShape,
  providers: z.record(tableNameSchema, providerSchema).default({}),
  prices: z.record(nonEmptyStringSchema, priceSchema).default({}),
  mcp: z.record(tableNameSchema, mcpServerSchema).default({}),
  identity: identitySchema.prefault({}),
  limits: createStrictObjectSchema({
    ...messageLimitShape,
    admin_calls_per_minute: createIntegerSchema(1).default(600),
    concurrent_turns: createIntegerSchema(1).default(512),
    message_bytes: createIntegerSchema(1).default(64 * KIB),
    attachment_bytes: createIntegerSchema(1).default(20 * MIB),
    inflight_attachment_bytes: createIntegerSchema(1).default(128 * MIB),
    http_body_bytes: createIntegerSchema(1).default(MIB),
    waiting_messages: createIntegerSchema(1).default(100),
    attachment_characters: createIntegerSchema(1).default(60_000),
    document_characters: createIntegerSchema(1).default(2_000_000),
    tool_result_bytes: createIntegerSchema(256).default(32 * KIB),
    memories_per_user: createIntegerSchema(0).default(10_000),
    reminders_per_user: createIntegerSchema(0).default(100),
    tool_seconds: createIntegerSchema(1).default(120),
    unapproved_calls_per_hour: createIntegerSchema(1).default(18),
    approval_seconds: createIntegerSchema(1).default(900),
    turn_seconds: createIntegerSchema(1).default(600),
    drain_seconds: createIntegerSchema(0).default(20),
  }).prefault({}),
  retention: createStrictObjectSchema({
    history_days: allowUnlimited(createIntegerSchema(1)).default(Infinity),
    audit_days: allowUnlimited(createIntegerSchema(1)).default(Infinity),
    finished_days: createIntegerSchema(4).default(7),
    failed_days: allowUnlimited(createIntegerSchema(1)).default(Infinity),
  }).prefault({}),
  telemetry: createStrictObjectSchema({
    otlp_url: httpUrlSchema.optional(),
    headers: z.record(z.string(), secretSchema).default({}),
  }).prefault({}),
  delivery: createStrictObjectSchema({ pace: z.boolean().default(true) }).prefault({}),
  gateway: createStrictObjectSchema({
    host: nonEmptyStringSchema.default('127.0.0.1'),
    port: portSchema.optional(),
    public_url: httpUrlSchema.optional(),
  }).prefault({}),
  log: createStrictObjectSchema({
    level: createEnumSchema(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  }).prefault({}),
  workspaces: z
    .record(
      workspaceIdSchema,
      createStrictObjectSchema({ ...overlayShape, made_from_chat: z.boolean().default(false) }),
    )
    .default({}),
  channels: z.record(tableNameSchema, z.record(z.string(), z.unknown())).default({}),
});
export type ConfigFile = z.output<typeof configFileSchema>;

/** Not a schema default, since failing to bind a configured port is fatal and failing to bind this one is not. */
export const DEFAULT_PORT = 16_830;

export const formatHttpOrigin = (host: string, port: number): string =>
  `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
