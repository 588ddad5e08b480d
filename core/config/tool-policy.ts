import { z } from 'zod';
import { createEnumSchema, createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { roleSchema } from '../contracts/roles.ts';

/** From loosest to strictest. */
const POLICIES = ['allow', 'supervised', 'deny'] as const;
export type Policy = (typeof POLICIES)[number];
export const policySchema = createEnumSchema(POLICIES);

const toolNameSchema = z
  .string()
  .trim()
  .regex(/^[A-Za-z0-9][\w-]{0,63}$/, 'must be a tool name: up to 64 letters, digits, _ and -');

const ruleSchema = createStrictObjectSchema({
  tools: z.array(toolNameSchema).min(1).optional(),
  roles: z.array(roleSchema).min(1).optional(),
  channels: z.array(nonEmptyStringSchema.toLowerCase()).min(1).optional(),
  audience: createEnumSchema(['direct', 'group']).optional(),
  policy: policySchema,
});

export const toolPolicySchema = createStrictObjectSchema({
  default: policySchema.optional(),
  tools: z.record(toolNameSchema, policySchema).optional(),
  rules: z.array(ruleSchema).optional(),
});
export type ToolPolicy = z.output<typeof toolPolicySchema>;

export function isLooser(policy: Policy, than: Policy): boolean {
  return POLICIES.indexOf(policy) < POLICIES.indexOf(than);
}

/** An undefined policy yields the other one. */
export function pickStricterPolicy(one: Policy | undefined, other: Policy | undefined): Policy | undefined {
  return one && other && isLooser(one, other) ? other : (one ?? other);
}

/** The entry for `tool` in `policy.tools`, ignoring `rules`. */
export function getPolicyByToolName(policy: ToolPolicy, tool: string): Policy | undefined {
  return policy.tools && Object.hasOwn(policy.tools, tool) ? policy.tools[tool] : undefined;
}

/** Merges `layer` over `base`. The rules of `layer` are evaluated first. */
export function mergeToolPolicies(base: ToolPolicy, layer: ToolPolicy = {}): ToolPolicy {
  return {
    default: layer.default ?? base.default,
    tools: { ...base.tools, ...layer.tools },
    rules: [...(layer.rules ?? []), ...(base.rules ?? [])],
  };
}
