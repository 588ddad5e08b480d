/** A system message in every supported language. Always plain text. */
export interface LocalizedText {
  readonly en: string;
  readonly ko: string;
  readonly zh: string;
}

/** Formats a command name in the syntax of the destination chat. */
export type CommandFormatter = (command: string) => string;

export function localizeText(text: LocalizedText, language: string): string {
  return language === 'ko' || language === 'zh' ? text[language] : text.en;
}

/** Builds a text from other texts by calling `render` once for each language. */
export function composeText(render: (localizeText: (part: LocalizedText) => string) => string): LocalizedText {
  return { en: render((part) => part.en), ko: render((part) => part.ko), zh: render((part) => part.zh) };
}

/** Joins `parts` with line breaks, skipping `false` and `undefined`. A string is used for every language. */
export function joinLines(...parts: Array<LocalizedText | string | undefined | false>): LocalizedText {
  return composeText((localize) =>
    parts.flatMap((part) => (typeof part === 'string' ? part : part ? localize(part) : [])).join('\n'),
  );
}
