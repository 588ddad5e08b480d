import { findClosestMatch } from '../common/closest-match.ts';
import { describeApprovalState } from '../i18n/approvals.ts';
import { OPERATOR_RULES_TEXT } from '../i18n/commands/administration.ts';
import { EMPTY_LIST_TEXT } from '../i18n/commands/basics.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import { createInvalidChoiceError } from '../i18n/errors/general.ts';
import { joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import { Refusal } from '../i18n/refusal.ts';
import { decideApproval, listApprovals } from '../operations/approvals.ts';
import { listTools, setToolPolicy } from '../operations/tools.ts';
import { MAX_CALLS_PER_APPROVAL_REQUEST } from '../tools/approval-target.ts';
import type { ChatCommand } from './command.ts';

const toolsCommand: ChatCommand = {
  name: 'tools',
  usage: '[NAME allow|supervised|deny]',
  description: COMMAND_DESCRIPTIONS.tools,
  permission: 'configure_tools',
  private: true,
  async run({ words, workspace, executeOperation, throwUsageError }) {
    const [tool, policy, ...extraWords] = words;
    const { tools: knownTools, unconnected, has_rules } = await executeOperation(listTools, { workspace });
    if (tool === undefined) {
      return {
        phrase: joinLines(
          ...knownTools.map((entry) => `${entry.name}: ${entry.policy}`),
          ...unconnected.map((entry) => `${entry.server}__…: ${entry.policy}`),
          has_rules && OPERATOR_RULES_TEXT,
        ),
      };
    }
    if (policy === undefined || extraWords.length > 0) return throwUsageError();
    // A policy stored under a misspelled name would silently leave the intended tool unchanged.
    const names = ['default', ...knownTools.map(({ name }) => name)];
    const isUnconnectedTool = unconnected.some(({ server }) => tool.startsWith(`${server}__`));
    if (!names.includes(tool) && !isUnconnectedTool)
      throw createInvalidChoiceError([...new Set([findClosestMatch(tool, names) ?? 'default', ...names])]);
    const result = await executeOperation(setToolPolicy, { workspace, tool, policy });
    return { phrase: joinLines(`${result.tool}: ${result.policy}`) };
  },
};

const approvalsCommand: ChatCommand = {
  name: 'approvals',
  description: COMMAND_DESCRIPTIONS.approvals,
  permission: 'configure_tools',
  private: true,
  async run({ workspace, executeOperation, formatCommand }) {
    const rows = (await executeOperation(listApprovals, { workspace })).map(
      (row) =>
        `${row.user_id}: ${row.tool} ${row.arguments}\n${formatCommand('approve')} ${row.id}\n${formatCommand('deny')} ${row.id}`,
    );
    return { phrase: rows.length > 0 ? joinLines(rows.join('\n\n')) : EMPTY_LIST_TEXT };
  },
};

const createDecisionCommand = (approve: boolean): ChatCommand => ({
  name: approve ? 'approve' : 'deny',
  usage: 'ID',
  description: approve ? COMMAND_DESCRIPTIONS.approve : COMMAND_DESCRIPTIONS.deny,
  // `approval.decide` checks the caller's role in the approval's workspace.
  permission: 'none',
  listingPermission: 'configure_tools',
  immediate: true,
  async run({ tx, actor, words, worker, executeOperation, throwUsageError }) {
    const ids = [...new Set(words)];
    if (ids.length === 0 || ids.length > MAX_CALLS_PER_APPROVAL_REQUEST) throwUsageError();
    const results: Array<LocalizedText | Refusal> = [];
    for (const id of ids) {
      try {
        const { tool, state } = await executeOperation(decideApproval, { user: actor.userId, id, approve });
        results.push(describeApprovalState(tool, state));
      } catch (error) {
        // A call that another Admin has decided must not prevent the decision on the others.
        if (!(error instanceof Refusal)) throw error;
        results.push(error);
        if (error.code !== 'approval_not_pending') break;
      }
    }
    if (results.every((result) => result instanceof Refusal)) throw results.at(-1);
    await worker.adoptUnassignedRows(tx, actor.account);
    return { phrase: joinLines(...results.map((result) => (result instanceof Refusal ? result.phrase : result))) };
  },
});

export const TOOL_COMMANDS = [
  toolsCommand,
  approvalsCommand,
  createDecisionCommand(true),
  createDecisionCommand(false),
];
