import { formatFullName } from './names.ts';
import type { MediaContent, Message } from './payloads.ts';
import { appendTarget } from './rich-message.ts';

/** Fields whose content is named to the model, and not read. */
const UNREADABLE_FIELDS = {
  story: 'a story',
  paid_media: 'paid media',
  giveaway_winners: 'the winners of a giveaway',
  gift: 'a gift',
  unique_gift: 'a gift',
  gift_upgrade_sent: 'a gift upgrade',
  passport_data: 'Telegram Passport data',
  successful_payment: 'a payment notice',
  refunded_payment: 'a refund notice',
  users_shared: 'shared users',
  chat_shared: 'a shared chat',
};

/** Returns `label`, followed by those of `details` that are present. */
function formatDescription(label: string, ...details: (string | number | false | undefined)[]): string {
  const text = details.filter((detail) => detail || detail === 0).join(', ');
  return text ? `${label}: ${text}` : label;
}

/** Describes what a message or an `external_reply` shows besides its text and its file. */
export function describeMedia(content: MediaContent): string[] {
  const { sticker, audio, contact, dice, game, invoice, giveaway, web_app_data } = content;
  const descriptions = [
    sticker && formatDescription('a sticker', sticker.emoji),
    content.video_note && 'a video note, whose picture cannot be read',
    (audio?.title || audio?.performer) && formatDescription('an audio track', audio.title, audio.performer),
    describeLocation(content),
    contact && formatDescription('a contact', formatFullName(contact), contact.phone_number),
    describePoll(content),
    describeChecklist(content),
    dice && formatDescription('a dice roll', dice.emoji, dice.value),
    game && formatDescription('a game', game.title, game.description, game.text),
    invoice &&
      formatDescription(
        'an invoice',
        invoice.title,
        invoice.description,
        `${invoice.total_amount} in the smallest unit of ${invoice.currency}`,
      ),
    giveaway && formatDescription('a giveaway', giveaway.prize_description),
    web_app_data && formatDescription('data from a Mini App', web_app_data.button_text, web_app_data.data),
    describeButtons(content),
  ].flatMap((description) => description || []);
  for (const [field, label] of Object.entries(UNREADABLE_FIELDS))
    if (field in content) descriptions.push(`${label}, which cannot be read`);
  return descriptions;
}

function describeLocation({ location, venue }: MediaContent): string | undefined {
  const point = location ?? venue?.location;
  const label = point?.live_period ? 'a live location' : 'a location';
  return point && formatDescription(label, venue?.title, venue?.address, point.latitude, point.longitude);
}

function describePoll({ poll }: MediaContent): string | undefined {
  if (!poll) return undefined;
  const options = poll.options.map(({ text, voter_count }) => (voter_count ? `${text} [votes: ${voter_count}]` : text));
  return formatDescription(
    'a poll',
    `${poll.question} (${options.join(', ')})`,
    poll.description,
    poll.explanation,
    [poll, ...poll.options].some(({ media }) => media) && 'with media that cannot be read',
  );
}

function describeChecklist({ checklist }: MediaContent): string | undefined {
  const tasks = checklist?.tasks.map(({ text, completion_date }) => `[${completion_date ? 'x' : ' '}] ${text}`);
  return tasks && formatDescription('a checklist', `${checklist?.title} (${tasks.join(', ')})`);
}

function describeButtons({ reply_markup }: MediaContent): string | undefined {
  const labels = reply_markup?.inline_keyboard.flat().map(({ text, url }) => appendTarget(text, url));
  return labels?.length ? formatDescription('buttons', labels.join(', ')) : undefined;
}

/** Describes the checklist task or poll option that `message` replies to. */
export function describeReplyTarget(message: Message): string[] {
  const { checklist, poll } = message.reply_to_message ?? message.external_reply ?? {};
  const item =
    checklist?.tasks.find(({ id }) => id === message.reply_to_checklist_task_id) ??
    poll?.options.find(({ persistent_id }) => persistent_id && persistent_id === message.reply_to_poll_option_id);
  return item ? [formatDescription('the item that the reply refers to', item.text)] : [];
}
