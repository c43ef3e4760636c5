// `train` has a hundred flags. Its help shows those that most people need, and a group of the others on request.

import { type Command, Help, type Option } from 'commander';

const ALL = 'all';

const groupOf = ({ helpGroupHeading = '' }: Option): string => helpGroupHeading.replace(':', '').toLowerCase();

export function addGroupedHelp(command: Command, common: readonly string[], examples: string): void {
  const groups = [...new Set(command.options.map(groupOf)), ALL];
  const asked = (): string | undefined => {
    const word = command.args[command.args.findIndex((each) => ['--help', '-h'].includes(each)) + 1];
    return groups.find((group) => group === word?.toLowerCase());
  };
  const isShown = (option: Option, group = asked()): boolean =>
    group ? [groupOf(option), ALL].includes(group) : common.includes(option.attributeName());
  command
    .configureHelp({
      visibleOptions: () => command.options.filter((option) => !option.hidden && isShown(option)),
      groupItems: (all, shown, headingOf) =>
        Help.prototype.groupItems(all, shown, (item) => (asked() ? headingOf(item) : 'Options:')),
    })
    .addHelpText('after', () =>
      asked()
        ? ''
        : `\nMore flags: tandem ${command.name()} --help GROUP, where GROUP is one of\n  ${groups.join(', ')}\n${examples}`,
    );
}
