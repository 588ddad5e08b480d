import { ComponentType } from 'discord.js';
import type { Component, Embed, Emoji, MessageContent, Poll } from './payloads.ts';

const joinPresent = (separator: string, ...items: Array<string | false | null | undefined>): string =>
  items.filter(Boolean).join(separator);

const formatLink = (label?: string | null, url?: string | null): string =>
  label && url ? `${label} (${url})` : (label ?? url ?? '');

const formatEmoji = (emoji: Emoji): string => (emoji?.id ? `:${emoji.name ?? 'emoji'}:` : (emoji?.name ?? ''));

const describeMedia = (kind: string, label?: string | null): string =>
  `[${joinPresent(': ', `${kind} that cannot be read`, label)}]`;

function formatComponent(component: Component): string {
  const { type, content, label, emoji, url, placeholder, options = [], items = [], accessory } = component;
  switch (type) {
    case ComponentType.TextDisplay:
      return content ?? '';
    case ComponentType.ActionRow:
    case ComponentType.Container:
    case ComponentType.Section:
      return formatComponents([...(component.components ?? []), ...(accessory ? [accessory] : [])]);
    case ComponentType.Button:
      return `[button: ${formatLink(joinPresent(' ', formatEmoji(emoji), label), url)}]`;
    case ComponentType.StringSelect:
    case ComponentType.UserSelect:
    case ComponentType.RoleSelect:
    case ComponentType.MentionableSelect:
    case ComponentType.ChannelSelect: {
      const labels = options.map((option) => joinPresent(' - ', option.label, option.description));
      return `[${joinPresent(': ', 'menu', placeholder, labels.join(', '))}]`;
    }
    case ComponentType.Thumbnail:
      return describeMedia('an image', component.description);
    case ComponentType.MediaGallery:
      return items.map(({ description }) => describeMedia('an image or video', description)).join('\n');
    case ComponentType.File:
      return describeMedia('a file', component.name);
    case ComponentType.Separator:
      return '';
    default:
      return describeMedia('a component');
  }
}

const formatComponents = (components: Component[] = []): string =>
  joinPresent('\n', ...components.map(formatComponent));

function describeEmbed(embed: Embed): string {
  const { provider, author, title, url, description, fields = [], video, footer, timestamp } = embed;
  const image = embed.image ?? embed.thumbnail;
  const text = joinPresent(
    '\n',
    provider?.name,
    formatLink(author?.name, author?.url),
    formatLink(title, url),
    description,
    ...fields.map(({ name, value }) => joinPresent(': ', name, value)),
    formatComponents(embed.components),
    video ? describeMedia('a video', video.description) : image && describeMedia('an image', image.description),
    footer?.text,
    timestamp,
  );
  return text ? `an embed: ${text}` : 'an embed, which cannot be read';
}

function describePoll({ question, answers, allow_multiselect, results }: Poll): string {
  const labels = answers.map(({ answer_id, poll_media: { text, emoji } }) => {
    const voteCount = results?.answer_counts.find(({ id }) => id === answer_id)?.count;
    return joinPresent(' ', formatEmoji(emoji), text, voteCount !== undefined && `[votes: ${voteCount}]`);
  });
  const kind = joinPresent(' ', 'a', results?.is_finalized && 'closed', allow_multiselect && 'multiple-choice', 'poll');
  return `${kind}: ${question.text ?? ''} (${labels.join(', ')})`;
}

/** Describes what a person sees in `message` besides its text and files. The result may contain Discord's tags. */
export function describeContent(message: MessageContent): string[] {
  const { attachments, embeds, poll, activity, application, reactions } = message;
  const components = formatComponents(message.components);
  const reactionCounts = reactions.map(({ emoji, count }) => `${formatEmoji(emoji)} ${count}`).join(', ');
  return [
    ...attachments.map(
      ({ filename = 'a file', description }) => description && `alt text of ${filename}: ${description}`,
    ),
    ...(message.sticker_items ?? message.stickers ?? []).map(({ name }) => `a sticker: ${name}`),
    ...embeds.map(describeEmbed),
    components && `components: ${components}`,
    poll && describePoll(poll),
    activity && joinPresent(': ', 'an invitation to an activity', application?.name),
    message.call && 'a call, which cannot be joined',
    message.shared_client_theme && 'a shared color theme',
    reactionCounts && `reactions: ${reactionCounts}`,
  ].flatMap((description) => description || []);
}
