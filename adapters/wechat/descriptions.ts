/** Returns an entry of `InboundMessage.descriptions`: `label`, then the non-empty `fields`, or a note if there are none. */
export function formatDescription(label: string, ...fields: (string | undefined)[]): string {
  const details = fields.filter(Boolean).join(', ');
  return details ? `${label}: ${details}` : `${label}, which cannot be read`;
}
