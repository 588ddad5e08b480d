/** The differences between servers that implement OpenAI's chat completions API. */
export interface ChatDialect {
  outputLimitField: 'max_tokens' | 'max_completion_tokens';
  /** Models that reject tools unless the request disables reasoning. */
  toolsNeedReasoningOff?: RegExp;
  /** Sent with a tool call that another model made, if the API rejects unsigned calls. */
  unsignedCallContent?: Record<string, unknown>;
}

/** A provider that needs no `[providers.<name>]` table. */
export interface Preset {
  apiUrl: string;
  /** The environment variable that usually holds the key. */
  keyVariable: string | undefined;
  defaultModel: string;
  /** Used while `transcription_model` is unset. */
  transcriptionModel?: string;
  dialect: ChatDialect | 'anthropic';
}

export type PresetName = 'openai' | 'anthropic' | 'gemini' | 'openrouter' | 'ollama';

/** For `type = "compatible"`: uses only fields that nearly every server supports. */
export const COMPATIBLE_DIALECT: ChatDialect = { outputLimitField: 'max_tokens' };

export const PROVIDER_PRESETS: Record<PresetName, Preset> = {
  openai: {
    apiUrl: 'https://api.openai.com/v1',
    keyVariable: 'OPENAI_API_KEY',
    defaultModel: 'gpt-5.6-luna',
    transcriptionModel: 'gpt-transcribe',
    dialect: { outputLimitField: 'max_completion_tokens', toolsNeedReasoningOff: /^gpt-5\.6/ },
  },
  anthropic: {
    apiUrl: 'https://api.anthropic.com/v1',
    keyVariable: 'ANTHROPIC_API_KEY',
    defaultModel: 'claude-sonnet-5-5',
    dialect: 'anthropic',
  },
  gemini: {
    apiUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
    keyVariable: 'GEMINI_API_KEY',
    defaultModel: 'gemini-3.8-flash',
    dialect: {
      outputLimitField: 'max_tokens',
      unsignedCallContent: { google: { thought_signature: 'skip_thought_signature_validator' } },
    },
  },
  openrouter: {
    apiUrl: 'https://openrouter.ai/api/v1',
    keyVariable: 'OPENROUTER_API_KEY',
    defaultModel: 'openai/gpt-5.6-luna',
    dialect: COMPATIBLE_DIALECT,
  },
  ollama: {
    apiUrl: 'http://127.0.0.1:11434/v1',
    keyVariable: undefined,
    defaultModel: 'llama3.2',
    dialect: COMPATIBLE_DIALECT,
  },
};

/** The preset that a provider's `type` names, if any. */
export function findPreset(type: string): Preset | undefined {
  return Object.hasOwn(PROVIDER_PRESETS, type) ? PROVIDER_PRESETS[type as PresetName] : undefined;
}
