import { z } from 'zod';
import {
  allowUnlimited,
  createEnumSchema,
  createIntegerSchema,
  createStrictObjectSchema,
  nonEmptyStringSchema,
  postgresUrlSchema,
  urlRequiresBackendCheck,
} from '../common/schemas.ts';
import { languageSchema, timezoneSchema } from './locale-schemas.ts';
import { findTemplateProblem } from './template.ts';
import { toolPolicySchema } from './tool-policy.ts';

const tokenLimitSchema = allowUnlimited(createIntegerSchema(0)).optional();
const dollarLimitSchema = allowUnlimited(z.number().min(0, 'must not be negative')).optional();
const MAX_GROUP_CONTEXT_MESSAGES = 100;
const MAX_PROMPT_LENGTH = 65_536;
const MAX_WELCOME_LENGTH = 4000;

const createTemplateSchema = (maxLength: number): z.ZodString =>
  z
    .string()
    .max(maxLength, `must be at most ${maxLength} characters`)
    .overwrite((template) => template.replaceAll('\r\n', '\n'))
    .superRefine((template, context) => {
      const message = findTemplateProblem(template);
      if (message) context.addIssue({ code: 'custom', message });
    });

/** The settings that the file sets for all workspaces, and that a workspace's layers may override. */
export const layerShape = {
  default_provider: nonEmptyStringSchema.optional(),
  default_model: nonEmptyStringSchema.optional(),
  allowed_models: z.array(nonEmptyStringSchema).optional(),
  fallback: z.array(nonEmptyStringSchema).optional(),
  transcription_model: nonEmptyStringSchema.optional(),
  system_prompt: createTemplateSchema(MAX_PROMPT_LENGTH).optional(),
  welcome_message: createTemplateSchema(MAX_WELCOME_LENGTH).optional(),
  language: languageSchema.optional(),
  timezone: timezoneSchema.optional(),
  agent: createStrictObjectSchema({
    max_steps: createIntegerSchema(1).optional(),
    max_output_tokens: createIntegerSchema(1).optional(),
    history_messages: createIntegerSchema(0).optional(),
    group_context_messages: createIntegerSchema(0)
      .max(MAX_GROUP_CONTEXT_MESSAGES, `must be at most ${MAX_GROUP_CONTEXT_MESSAGES}`)
      .optional(),
    summarize: z.boolean().optional(),
    batch_messages: z.boolean().optional(),
  }).optional(),
  security: createStrictObjectSchema({ tool_policy: toolPolicySchema.optional() }).optional(),
  budget: createStrictObjectSchema({
    daily_tokens: tokenLimitSchema,
    monthly_tokens: tokenLimitSchema,
    user_daily_tokens: tokenLimitSchema,
    daily_usd: dollarLimitSchema,
    monthly_usd: dollarLimitSchema,
    user_daily_usd: dollarLimitSchema,
  }).optional(),
};

export const messageLimitShape = {
  messages_per_minute: allowUnlimited(createIntegerSchema(1)).optional(),
  messages_per_hour: allowUnlimited(createIntegerSchema(1)).optional(),
  storage_bytes: allowUnlimited(createIntegerSchema(0)).optional(),
};

/** One workspace's layer, in the file or stored. */
export const overlayShape = {
  display_name: nonEmptyStringSchema.max(100, 'must be at most 100 characters').optional(),
  ...layerShape,
  limits: createStrictObjectSchema(messageLimitShape).optional(),
  /** `sqlite` means the main store, and is valid only if that is SQLite. */
  memory: createStrictObjectSchema({
    backend: createEnumSchema(['main', 'sqlite', 'postgres']).optional(),
    url: postgresUrlSchema.optional(),
  })
    .check(urlRequiresBackendCheck)
    .optional(),
};
export const overlaySchema = createStrictObjectSchema(overlayShape);
export type Overlay = z.output<typeof overlaySchema>;
export type Budget = Required<NonNullable<Overlay['budget']>>;
