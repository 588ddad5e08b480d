/** Accumulates the text of a streamed chat completion, as cheaply as a hand-written bot would. */
export class ReplyReader {
  text = '';
  #partialEvent = '';

  read(chunk) {
    const events = (this.#partialEvent + chunk).split('\n\n');
    this.#partialEvent = events.pop();
    for (const event of events) {
      if (event !== 'data: [DONE]') this.text += JSON.parse(event.slice(6)).choices[0]?.delta.content ?? '';
    }
  }
}
