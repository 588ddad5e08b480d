import type { Settings } from '../config/settings.ts';
import { getPolicyByToolName, type Policy, pickStricterPolicy, type ToolPolicy } from '../config/tool-policy.ts';
import type { Audience } from '../contracts/identity-context.ts';
import { hasMinRole, PERMISSIONS, type Permission, type Role } from '../contracts/roles.ts';
import type { ToolAccessMetadata } from '../contracts/tool.ts';
import { createRoleRequiredError, createWorkspaceNotFoundError } from '../i18n/errors/general.ts';
import { createToolDeniedError } from '../i18n/errors/tools.ts';
import type { Refusal } from '../i18n/refusal.ts';

export type AccessRequest = {
  /** The subject's current role in the target workspace. */
  subject: { role: Role | undefined };
} & (
  | { action: Permission }
  | {
      action: 'use_tool';
      workspace: Pick<Settings, 'toolPolicy'>;
      resource: ToolAccessMetadata;
      environment: { channel: string; audience: Audience['kind'] };
    }
);

export type AccessDecision = { effect: 'allow' | 'supervised' } | { effect: 'deny'; reason: Refusal };

const createDenial = (reason: Refusal): AccessDecision => ({ effect: 'deny', reason });

/** The setting of `policy` for `tool`, ignoring `policy.rules`. */
function getConfiguredPolicy(
  policy: ToolPolicy,
  tool: Pick<ToolAccessMetadata, 'name' | 'harmless'>,
): Policy | undefined {
  const defaultPolicy = tool.harmless && policy.default === 'supervised' ? undefined : policy.default;
  return getPolicyByToolName(policy, tool.name) ?? defaultPolicy;
}

/** The stricter of the operator's and the tenant's policy, or `tool.usualPolicy` if neither sets one. */
export function resolveToolPolicy(
  { operator, tenant }: Settings['toolPolicy'],
  tool: ToolAccessMetadata,
  rulePolicy?: Policy,
): Policy {
  return (
    pickStricterPolicy(rulePolicy ?? getConfiguredPolicy(operator, tool), getConfiguredPolicy(tenant, tool)) ??
    tool.usualPolicy
  );
}

function evaluateToolRules(role: Role, request: Extract<AccessRequest, { action: 'use_tool' }>): AccessDecision {
  const { resource: tool, environment } = request;
  const { toolPolicy } = request.workspace;
  const rules = (toolPolicy.operator.rules ?? []).filter(
    (rule) =>
      (rule.tools?.includes(tool.name) ?? true) &&
      (rule.roles?.includes(role) ?? true) &&
      (rule.channels?.includes(environment.channel) ?? true) &&
      (rule.audience ?? environment.audience) === environment.audience,
  );
  if (role === 'guest' && !tool.openToGuests && !rules.some((rule) => rule.tools && rule.roles)) {
    return createDenial(createRoleRequiredError('member', role));
  }
  const effect = resolveToolPolicy(toolPolicy, tool, rules[0]?.policy);
  return effect === 'deny' ? createDenial(createToolDeniedError(tool.name)) : { effect };
}

/** The single authorization decision for roles in a workspace. Denies by default. */
export function evaluateAccess(request: AccessRequest): AccessDecision {
  const { role } = request.subject;
  if (!role) return createDenial(createWorkspaceNotFoundError());
  const requiredRole =
    PERMISSIONS[request.action === 'use_tool' ? (request.resource.permission ?? 'chat') : request.action];
  if (!hasMinRole(role, requiredRole)) return createDenial(createRoleRequiredError(requiredRole, role));
  return request.action === 'use_tool' ? evaluateToolRules(role, request) : { effect: 'allow' };
}

/** Throws a `Refusal` unless `role` has the permission `action`. */
export function assertPermission(role: Role | undefined, action: Permission): void {
  const decision = evaluateAccess({ subject: { role }, action });
  if (decision.effect === 'deny') throw decision.reason;
}
