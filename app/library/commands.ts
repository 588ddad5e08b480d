import { redactExtensionError } from '../../core/agent/handler.ts';
import { writeAuditEntry } from '../../core/audit/audit-writer.ts';
import type { ChatCommand } from '../../core/commands/command.ts';
import type { Permission } from '../../core/contracts/roles.ts';
import { ToolError, type ToolScope } from '../../core/contracts/tool.ts';
import { joinLines } from '../../core/i18n/localized-text.ts';
import { runWithScope } from '../../core/tools/run-with-scope.ts';
import { createScopedResources } from '../../core/tools/scoped-resources.ts';

/** A custom chat command. */
export interface Command {
  /** Without the slash: lower-case letters, digits and `_`. */
  name: string;
  description: string;
  /** Such as `ORDER_ID`, for `/help`. */
  usage?: string;
  /** Checked against the sender's current role before `run`. */
  permission: Permission;
  /** In a group, only the sender may read the reply. Defaults to true. */
  private?: boolean;
  /**
   * Gets the text after the name, and returns the answer as plain text. A `ToolError`'s message is shown too.
   * After a crash it may run again for the same message, under the same `context.requestId`.
   */
  run(args: string, scope: ToolScope): string | Promise<string>;
}

export function toChatCommand(command: Command): ChatCommand {
  const { name, usage, permission } = command;
  return {
    name,
    usage,
    permission,
    description: joinLines(command.description),
    private: command.private ?? true,
    usesExternalIo: true,
    async run({ tx, dependencies: services, actor, envelope, args, requireIdentity: getContext }) {
      const context = getContext();
      const resources = createScopedResources(services, (access, work) => services.store[access](work), {
        workspace: actor.workspace,
        context,
        envelope,
      });
      const { answer, outcome } = await tx.runOutsideTransaction('command', () =>
        runWithScope(services, { ...resources, context }, { seconds: services.config.limits.tool_seconds }, (scope) =>
          command.run(args, scope),
        ).then(
          (text) => ({ answer: text, outcome: 'ok' }) as const,
          (error: unknown) => {
            if (error instanceof ToolError) return { answer: error.message, outcome: 'failed' } as const;
            throw redactExtensionError(error, `/${name}`);
          },
        ),
      );
      await writeAuditEntry(tx, services, actor, { tenant: actor.tenant, action: `/${name}`, outcome });
      return { phrase: joinLines(answer), silent: !answer.trim() };
    },
  };
}
