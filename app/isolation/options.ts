import { z } from 'zod';
import { createStrictObjectSchema, validateInput } from '../../core/common/schemas.ts';
import { ConfigError } from '../../core/config/source.ts';
import type { FoyerOptions } from '../library/options.ts';
import { configOptionSchema, functionSchema } from '../library/validate-options.ts';
import type { ToolProbe } from './surfaces/tools.ts';

/** The options of `checkIsolation`. */
export interface IsolationOptions {
  /** A file's path, or an object with the file's keys. Without it: the defaults, on a store in memory. */
  config?: FoyerOptions['config'];
  env?: FoyerOptions['env'];
  /** Your own tools, which the check executes. Each gets its own line in the report. */
  tools?: readonly ToolProbe[];
  /** Ends the check early. It cleans up, then rejects with the signal's reason. */
  signal?: AbortSignal;
}

const probeSchema = createStrictObjectSchema({
  tool: z.unknown(),
  plant: functionSchema,
  hunt: functionSchema,
  reader: z.unknown().optional(),
  sharedWith: z.enum(['audience', 'user', 'workspace'], 'must be "audience", "user" or "workspace"').optional(),
});

const optionsSchema = createStrictObjectSchema({
  config: configOptionSchema,
  env: z.unknown().optional(),
  tools: z
    .array(z.custom((value) => Object(value).tool, 'must be like { tool, plant, hunt }').pipe(probeSchema))
    .optional(),
  signal: z.instanceof(AbortSignal, { error: 'must be an AbortSignal' }).optional(),
});

/** In plain JavaScript, a misspelt option would give a check that passes without testing the tools. */
export function validateIsolationOptions(options: unknown): void {
  const result = validateInput(optionsSchema, options);
  if (!result.ok) throw new ConfigError("the isolation check's options", result.problems);
}
