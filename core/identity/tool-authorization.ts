import type { Settings } from '../config/settings.ts';
import { assertContext, type IdentityContext } from '../contracts/identity-context.ts';
import type { ToolAccessMetadata } from '../contracts/tool.ts';
import { type AccessDecision, evaluateAccess } from './authorization.ts';

/** Evaluated when the tool list is built for the model, and again for each call. */
export function evaluateToolAccess(
  context: IdentityContext,
  settings: Settings,
  tool: ToolAccessMetadata,
): AccessDecision {
  assertContext(context);
  return evaluateAccess({
    subject: context,
    workspace: settings,
    action: 'use_tool',
    resource: tool,
    environment: { channel: context.channel, audience: context.audience.kind },
  });
}
