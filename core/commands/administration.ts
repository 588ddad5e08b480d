import { formatLocalTime } from '../common/clock.ts';
import { isLocaleKey } from '../config/locale-schemas.ts';
import { describeConsoleLink, describeUnsetSetting } from '../i18n/commands/administration.ts';
import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import { describeSaved, describeSavedValue } from '../i18n/commands/personal.ts';
import { createDirectChatOnlyError } from '../i18n/errors/general.ts';
import { joinLines } from '../i18n/localized-text.ts';
import { listAudit } from '../operations/audit.ts';
import { CONSOLE_PERMISSION, createConsoleLink, LINK_LIFETIME_MINUTES } from '../operations/console-link.ts';
import { configureWorkspace, getSettings } from '../operations/settings.ts';
import type { ChatCommand } from './command.ts';
import { renderPage } from './pagination.ts';
import { parseKeyValue } from './personal.ts';

const auditCommand: ChatCommand = {
  name: 'audit',
  usesExternalIo: true,
  usage: '[PAGE]',
  description: COMMAND_DESCRIPTIONS.audit,
  permission: 'read_audit',
  private: true,
  run: (context) =>
    renderPage(
      context,
      'audit',
      (page) => context.executeOperation(listAudit, { workspace: context.workspace, ...page }),
      ({ at, actor, action, target, outcome, detail }) =>
        [formatLocalTime(at, context.requireIdentity().timezone), actor, action, target, outcome, detail]
          .filter(Boolean)
          .join(' · '),
    ),
};

const configCommand: ChatCommand = {
  name: 'config',
  usage: '[KEY VALUE | unset KEY]',
  description: COMMAND_DESCRIPTIONS.config,
  permission: 'manage_workspace',
  private: true,
  async run(context) {
    const { workspace, executeOperation } = context;
    if (!context.args) {
      const settings = Object.entries(await executeOperation(getSettings, { workspace }));
      return { phrase: joinLines(...settings.map(([key, value]) => `${key} = ${JSON.stringify(value)}`)) };
    }
    const { key, value } = parseKeyValue(context);
    const isUnset = key.toLowerCase() === 'unset';
    const name = isUnset ? value : key;
    const settings = await executeOperation(
      configureWorkspace,
      isUnset ? { workspace, unset: [name] } : { workspace, set: { [name]: value } },
    );
    if (isUnset) return { phrase: describeUnsetSetting(name) };
    return { phrase: isLocaleKey(name) ? describeSavedValue(name, String(settings[name])) : describeSaved(name) };
  },
};

export const ADMINISTRATION_COMMANDS = [auditCommand, configCommand];

export const consoleCommand: ChatCommand = {
  name: 'console',
  description: COMMAND_DESCRIPTIONS.console,
  permission: CONSOLE_PERMISSION,
  async run({ envelope, workspace, executeOperation }) {
    if (!envelope.chat.direct) throw createDirectChatOnlyError();
    const { url } = await executeOperation(createConsoleLink, { workspace });
    return { phrase: joinLines(describeConsoleLink(workspace, LINK_LIFETIME_MINUTES), url) };
  },
};
