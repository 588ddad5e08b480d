import { z } from 'zod';
import { platforms } from '../../adapters/platforms.ts';
import { createStrictObjectSchema, validateInput } from '../../core/common/schemas.ts';
import { ConfigError } from '../../core/config/source.ts';
import { workspaceIdSchema } from '../../core/contracts/ids.ts';
import { firstContactSchema, PERMISSIONS } from '../../core/contracts/roles.ts';
import { createBuiltinTools } from '../../core/tools/builtin.ts';
import { CUSTOM_NAME_PATTERN } from '../placeholder-platforms.ts';

const isFunction = (value: unknown): boolean => typeof value === 'function';
export const functionSchema = z.custom(isFunction, 'must be a function');
/** Accepts inherited methods, such as those of a class instance. */
const createMethodsSchema = (methods: string[], message: string): z.ZodType =>
  z.custom((value) => methods.every((method) => isFunction(Object(value)[method])), message);

const CUSTOM_NAME_RULE = 'must be x- and then up to 30 lower-case letters, digits and -';
const PERMISSION_NAMES = Object.keys(PERMISSIONS);
const permissionSchema = z.enum(PERMISSION_NAMES, `must be one of ${PERMISSION_NAMES.join(', ')}`);

const toolSchema = z.looseObject({
  // Two underscores separate an MCP server's name from its tool's, and `default` is a key of the tool policy.
  name: z
    .string()
    .regex(/^(?!.*__|default$)[A-Za-z][\w-]{0,63}$/, 'must be up to 64 letters, digits, - and single _, not "default"')
    .refine((name) => !createBuiltinTools().some((item) => item.name === name), 'is the name of a built-in tool'),
  description: z.string(),
  permission: permissionSchema.optional(),
  usualPolicy: z.enum(['allow', 'supervised'], 'must be "allow" or "supervised"').optional(),
  parse: z.custom(isFunction, 'is missing: make the tool with defineTool'),
});

const commandSchema = z.looseObject({
  name: z.string().regex(/^[a-z][a-z0-9_]{0,31}$/, 'must be up to 32 lower-case letters, digits and _, with no slash'),
  description: z.string().min(1, 'must not be empty'),
  permission: permissionSchema,
  run: functionSchema,
});

const accountSchema = createStrictObjectSchema({
  adapter: createMethodsSchema(['start', 'stop', 'send'], 'must have the methods start, stop and send'),
  channel: z.string().regex(CUSTOM_NAME_PATTERN, CUSTOM_NAME_RULE).optional(),
  workspace: workspaceIdSchema.optional(),
  firstContact: firstContactSchema.optional(),
  mentionOnly: z.boolean().optional(),
  streaming: z.boolean().optional(),
});

const platformSchema = z.looseObject({
  channel: z
    .string()
    .refine(
      (channel) =>
        CUSTOM_NAME_PATTERN.test(channel) || Object.values(platforms).some((item) => item.channel === channel),
      `${CUSTOM_NAME_RULE}, or a built-in platform's`,
    ),
  keys: z.instanceof(z.ZodObject, { error: 'must be a z.strictObject({ … })' }),
  create: functionSchema,
});

const modelSchema = createMethodsSchema(
  ['doStream'],
  'must be an AI SDK language model, such as openai("gpt-4o"), not its name',
);

function createUniquenessCheck(key: string): (list: unknown[], context: z.RefinementCtx) => void {
  return (list, context) => {
    const names = list.map((item) => Object(item)[key]);
    const duplicate = names.find((name, index) => names.indexOf(name) !== index);
    if (duplicate) context.addIssue({ code: 'custom', message: `two have the ${key} "${duplicate}"` });
  };
}

export const configOptionSchema = z
  .union([z.string(), z.record(z.string(), z.unknown())], "must be a file's path, or an object with the file's keys")
  .optional();

/** The `x-` prefix lets the command line distinguish a custom type from a misspelt one. */
const platformNameSchema = z
  .string()
  .refine(
    (name) => CUSTOM_NAME_PATTERN.test(name) || Object.hasOwn(platforms, name),
    `${CUSTOM_NAME_RULE}, or a built-in type`,
  );

const optionsSchema = createStrictObjectSchema({
  config: configOptionSchema,
  env: z.unknown().optional(),
  log: functionSchema.optional(),
  tools: z.array(toolSchema).superRefine(createUniquenessCheck('name')).optional(),
  commands: z.array(commandSchema).superRefine(createUniquenessCheck('name')).optional(),
  accounts: z
    .record(z.string(), accountSchema)
    .refine(
      (accounts) => Object.keys(accounts).every((name) => CUSTOM_NAME_PATTERN.test(`x-${name}`)),
      'each must be named by up to 30 lower-case letters, digits and -',
    )
    .optional(),
  platforms: z.record(platformNameSchema, platformSchema).optional(),
  model: z
    .preprocess((value) => [value].flat(), z.array(modelSchema).superRefine(createUniquenessCheck('modelId')))
    .optional(),
  handler: functionSchema.optional(),
});

/** Enforces the option types at run time, for plain JavaScript, and the rules that types cannot express. */
export function validateOptions(options: unknown): void {
  const result = validateInput(optionsSchema, options);
  if (!result.ok) throw new ConfigError("Foyer's options", result.problems);
}
