import { type TransferHandler, transferHandlers } from 'comlink';
import { UserError } from '../../src/util/errors.ts';

type Thrown = { readonly value: unknown };
type Sent = { readonly userError?: Pick<UserError, 'code' | 'text' | 'stack'> };

const plain = transferHandlers.get('throw') as TransferHandler<Thrown, Sent>;

/** Call it on both sides of comlink. A thrown `UserError` then arrives as one, with its `code` but not its subclass. */
export function keepUserErrors(): void {
  const keeping: TransferHandler<Thrown, Sent> = {
    canHandle: plain.canHandle,
    serialize(thrown) {
      const [sent, transferred] = plain.serialize(thrown);
      if (!(thrown.value instanceof UserError)) return [sent, transferred];
      const { code, text, stack } = thrown.value;
      return [{ ...sent, userError: { code, text, stack } }, transferred];
    },
    deserialize(sent) {
      if (sent.userError) throw Object.assign(new UserError(sent.userError.code, sent.userError.text), sent.userError);
      return plain.deserialize(sent);
    },
  };
  transferHandlers.set('throw', keeping);
}
