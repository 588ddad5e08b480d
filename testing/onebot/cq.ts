export interface Segment {
  type: string;
  data: Record<string, string | number>;
}

export const createTextSegment = (content: string): Segment => ({ type: 'text', data: { text: content } });
export const createMentionSegment = (qq: number | 'all', name?: string): Segment => ({
  type: 'at',
  data: { qq: String(qq), ...(name && { name }) },
});
export const createReplySegment = (messageId: number): Segment => ({ type: 'reply', data: { id: String(messageId) } });

const escapeCq = (content: string): string =>
  content.replaceAll('&', '&amp;').replaceAll('[', '&#91;').replaceAll(']', '&#93;');

/** The message in OneBot's string format. */
export function toCq(segments: readonly Segment[]): string {
  const serializeSegment = ({ type, data }: Segment): string => {
    if (type === 'text') return escapeCq(String(data.text));
    const fields = Object.entries(data).map(
      ([name, value]) => `,${name}=${escapeCq(String(value)).replaceAll(',', '&#44;')}`,
    );
    return `[CQ:${type}${fields.join('')}]`;
  };
  return segments.map(serializeSegment).join('');
}
