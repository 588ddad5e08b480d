import { PROVIDER_PRESETS } from '../../core/config/presets.ts';

/** A value that goes to `.env`, and that the config file refers to. */
export interface Field {
  key: string;
  variable: string;
  question: string;
  optional?: boolean;
  /** The value is not secret, so the prompt echoes it. */
  visible?: boolean;
}

export interface Choice {
  label: string;
  fields: Field[];
  /** A manual step to take after start-up. */
  nextStep?: string;
}

export const NO_PLATFORM = 'none';
export const COMPATIBLE_PROVIDER = 'compatible';

/** Names each variable `<prefix>_<KEY>`, such as `TELEGRAM_BOT_TOKEN`. */
function buildFields(prefix: string, fields: Record<string, Omit<Field, 'key' | 'variable'>>): Field[] {
  return Object.entries(fields).map(([key, field]) => ({ key, variable: `${prefix}_${key.toUpperCase()}`, ...field }));
}

export const PLATFORM_CHOICES: Record<string, Choice> = {
  telegram: {
    label: 'Telegram',
    fields: buildFields('TELEGRAM', { bot_token: { question: 'Bot token (send /newbot to @BotFather)' } }),
  },
  discord: {
    label: 'Discord',
    fields: buildFields('DISCORD', { bot_token: { question: 'Bot token (Developer Portal > Bot > Reset Token)' } }),
    nextStep: 'Add the bot to a server, as docs/discord.md shows.',
  },
  slack: {
    label: 'Slack',
    fields: buildFields('SLACK', {
      bot_token: { question: 'Bot token, xoxb-… (make the app from docs/slack-manifest.yaml)' },
      app_token: { question: 'App-level token with connections:write, xapp-…' },
    }),
  },
  qq: {
    label: 'QQ (official bot)',
    fields: buildFields('QQ', { app_id: { question: 'AppID', visible: true }, app_secret: { question: 'AppSecret' } }),
  },
  onebot: {
    label: 'QQ (through a OneBot 11 server)',
    fields: buildFields('ONEBOT', {
      url: { question: "The server's ws:// URL", visible: true },
      access_token: { question: 'Access token', optional: true },
    }),
  },
  wechat: {
    label: 'WeChat (Official Account)',
    fields: buildFields('WECHAT', {
      app_id: { question: 'AppID', visible: true },
      app_secret: { question: 'AppSecret' },
      token: { question: 'Token of the server settings' },
      encoding_aes_key: { question: 'EncodingAESKey (choose safe mode)' },
    }),
    nextStep: "Point the account's server URL at /channels/wechat, as docs/wechat.md shows.",
  },
  wechaty: {
    label: 'WeChat (personal account, through Wechaty)',
    fields: buildFields('WECHATY', { puppet: { question: "The puppet's npm package", visible: true } }),
    nextStep: 'Scan the code that it shows. docs/wechaty.md has the options of a puppet.',
  },
  [NO_PLATFORM]: { label: 'None yet: chat in the terminal', fields: [] },
};

function buildProviderChoice(label: string, variable: string | undefined, optional = false): Choice {
  return { label, fields: variable ? [{ key: 'api_key', variable, question: 'API key', optional }] : [] };
}

export const PROVIDER_CHOICES: Record<string, Choice> = {
  openai: buildProviderChoice('OpenAI', PROVIDER_PRESETS.openai.keyVariable),
  anthropic: buildProviderChoice('Anthropic', PROVIDER_PRESETS.anthropic.keyVariable),
  gemini: buildProviderChoice('Gemini', PROVIDER_PRESETS.gemini.keyVariable),
  openrouter: buildProviderChoice('OpenRouter', PROVIDER_PRESETS.openrouter.keyVariable),
  ollama: buildProviderChoice('Ollama', PROVIDER_PRESETS.ollama.keyVariable),
  [COMPATIBLE_PROVIDER]: buildProviderChoice("Another server with OpenAI's API", 'COMPATIBLE_API_KEY', true),
  echo: buildProviderChoice('None yet: echo each message', undefined),
};
