import { createStrictObjectSchema, nonEmptyStringSchema } from '../common/schemas.ts';
import { listWorkspaceServers } from '../config/mcp.ts';
import { getWorkspaceSettings } from '../config/settings.ts';
import { getPolicyByToolName, pickStricterPolicy, policySchema } from '../config/tool-policy.ts';
import { workspaceIdSchema } from '../contracts/ids.ts';
import type { ToolAccessMetadata } from '../contracts/tool.ts';
import { resolveToolPolicy } from '../identity/authorization.ts';
import { defineOperation } from './operation.ts';
import { TOOL_POLICY_KEY_PREFIX, updateSettings } from './settings.ts';

export const listTools = defineOperation({
  name: 'tools.list',
  summary: "List a workspace's tools with their policies",
  access: 'configure_tools',
  readOnly: true,
  input: createStrictObjectSchema({ workspace: workspaceIdSchema }),
  async run({ dependencies: { config, running }, actor, workspace }) {
    const { toolPolicy } = getWorkspaceSettings(config, workspace);
    const operatorPolicy = actor.kind === 'person' ? toolPolicy.operator : {};
    const knownTools = running?.listKnownTools(workspace.tenant) ?? [];
    const unconnected = listWorkspaceServers(config.mcp, workspace.id).filter(
      ([name]) => !knownTools.some((tool) => tool.name.startsWith(`${name}__`)),
    );
    const getPolicy = (tool: ToolAccessMetadata): string => resolveToolPolicy(toolPolicy, tool);
    return {
      /** `loosest` is the most permissive policy that the caller may set. */
      tools: knownTools.map((tool) => ({
        name: tool.name,
        policy: getPolicy(tool),
        loosest: getPolicyByToolName(operatorPolicy, tool.name) ?? operatorPolicy.default ?? 'allow',
      })),
      /** MCP servers whose tools are not known until a turn connects to them. */
      unconnected: unconnected.map(([server]) => ({
        server,
        policy: getPolicy({ name: `${server}__`, usualPolicy: 'supervised' }),
      })),
      default: {
        policy: pickStricterPolicy(toolPolicy.tenant.default, toolPolicy.operator.default) ?? null,
        loosest: operatorPolicy.default ?? 'allow',
      },
      has_rules: Boolean(toolPolicy.operator.rules?.length),
    };
  },
});

export const setToolPolicy = defineOperation({
  name: 'tools.set',
  summary: 'Set the policy of one tool, or with the name "default" of the rest',
  access: 'configure_tools',
  input: createStrictObjectSchema({ workspace: workspaceIdSchema, tool: nonEmptyStringSchema, policy: policySchema }),
  async run(context, { tool, policy }) {
    await updateSettings(
      context,
      { [tool === 'default' ? 'security.tool_policy.default' : TOOL_POLICY_KEY_PREFIX + tool]: policy },
      [],
    );
    await context.audit({ target: tool, detail: policy });
    return { tool, policy };
  },
});
