import { COMMAND_DESCRIPTIONS } from '../i18n/commands/descriptions.ts';
import {
  describeErasureWarning,
  describeSaved,
  describeSavedPreference,
  describeSavedValue,
  ERASURE_COMPLETE_TEXT,
  EXPORT_TEXT,
} from '../i18n/commands/personal.ts';
import { createDirectChatOnlyError, createSecretInChatError } from '../i18n/errors/general.ts';
import { getLanguageName } from '../i18n/languages.ts';
import { composeText, joinLines, localizeText } from '../i18n/localized-text.ts';
import { describeSuggestion } from '../i18n/profile.ts';
import { resolveProfileField, suggestProfileKey } from '../identity/profile-change.ts';
import { exportUserAsText } from '../operations/exports.ts';
import { eraseUser } from '../operations/personal-data.ts';
import { setOwnProfile } from '../operations/profiles.ts';
import type { ChatCommand, CommandContext } from './command.ts';
import { requestConfirmation } from './confirmation.ts';
import { confirmAfterPurge } from './purge-reply.ts';

/** `KEY VALUE`, `KEY=VALUE` or `KEY: VALUE`. The value keeps its line breaks. */
export function parseKeyValue({ args, throwUsageError }: CommandContext): { key: string; value: string } {
  const [, key, value] = /^([^\s=:]+)(?:\s*[=:]\s*|\s+)(\S.*)$/s.exec(args) ?? [];
  return key && value ? { key, value } : throwUsageError();
}

const setCommand: ChatCommand = {
  name: 'set',
  usage: 'KEY VALUE',
  description: COMMAND_DESCRIPTIONS.set,
  permission: 'chat',
  async run(context) {
    const { key, value } = parseKeyValue(context);
    const { workspace, executeOperation, formatCommand } = context;
    const { language, timezone } = await executeOperation(setOwnProfile, { workspace, key, value });
    if (!resolveProfileField(key)) {
      const suggestedKey = suggestProfileKey(key);
      const suggestion = suggestedKey && describeSuggestion(`${formatCommand('set')} ${suggestedKey}`);
      return { phrase: joinLines(describeSavedPreference(key), suggestion) };
    }
    // The reply shows how the value was understood, in the new language if that changed.
    if (!language) return { phrase: timezone ? describeSavedValue(key, timezone) : describeSaved(key) };
    const confirmation = describeSavedValue(key, `${getLanguageName(language, language)} (${language})`);
    return { phrase: composeText(() => localizeText(confirmation, language)) };
  },
};

const exportCommand: ChatCommand = {
  name: 'export',
  usesExternalIo: true,
  description: COMMAND_DESCRIPTIONS.export,
  permission: 'none',
  private: true,
  async run({ actor, executeOperation }) {
    const content = await executeOperation(exportUserAsText, { user: actor.userId });
    return {
      phrase: EXPORT_TEXT,
      file: { name: 'foyer-export.json', mimeType: 'application/json', content },
    };
  },
};

const eraseCommand: ChatCommand = {
  name: 'erase',
  description: COMMAND_DESCRIPTIONS.erase,
  permission: 'none',
  async run(context) {
    const { actor, envelope } = context;
    if (!envelope.chat.direct) throw createDirectChatOnlyError();
    if (!context.confirmed) {
      return requestConfirmation(context, '/erase', describeErasureWarning(actor.workspaceRestricted === true));
    }
    await context.executeOperation(eraseUser, { user: actor.userId });
    const filter = { userId: actor.userId, tenant: actor.workspaceRestricted ? actor.tenant : undefined };
    return confirmAfterPurge(context, filter, ERASURE_COMPLETE_TEXT);
  },
};

/** Rejects `/secret`, so that a key typed after it reaches neither the model nor a command suggestion. */
const secretCommand: ChatCommand = {
  name: 'secret',
  description: createSecretInChatError().phrase,
  permission: 'none',
  hidden: true,
  immediate: true,
  run: () => Promise.reject(createSecretInChatError()),
};

export const PERSONAL_COMMANDS = [setCommand, exportCommand, eraseCommand, secretCommand];
