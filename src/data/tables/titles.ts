// What a header may call its columns.

import { PICTURE_NAME } from '../cells.ts';

/** A title however it was typed. */
export const titleKey = (title: string): string =>
  title
    .normalize()
    .toLowerCase()
    .replace(/[\s_#-]/g, '');

/** These and the labels' are in order of preference. */
const PATH_TITLES = [
  /path$/,
  /^(image|img|picture|photo)?file(name)?$/,
  /^(image|img|picture|photo)(name|id)?$/,
  /^(name|id)$/,
  /^(image|img|file|id)(s|names?|ids?|code|index|url)$|(paths|id)$/,
];
const LABEL_TITLES = [
  /^(label|predictionstring)s?$/,
  /^(class|category|target)$/,
  /^(label|class|category)(id|index|name)$/,
  /(label|class)(e?s)?$/,
];

const rankAmong = (forms: readonly RegExp[]) => (title: string) => {
  const rank = forms.findIndex((form) => form.test(titleKey(title)));
  return rank < 0 ? Number.POSITIVE_INFINITY : rank;
};

/** The lower, the likelier. Infinite for a title that says nothing of the kind. */
export const pathRank = rankAmong(PATH_TITLES);
export const labelRank = rankAmong(LABEL_TITLES);

export const isPathTitle = (title: string): boolean => Number.isFinite(pathRank(title)) && !PICTURE_NAME.test(title);
export const isLabelTitle = (title: string): boolean => Number.isFinite(labelRank(title));

export const isSplitTitle = (title: string): boolean => /^(data)?(split|set|subset|partition)$/.test(titleKey(title));

/** What tools record beside a label. A label's own id, such as `species_id`, is not among them. */
export const isBookkeeping = (title: string): boolean =>
  /^(|id|index|unnamed:\d+|(annotation|patient|lesion)id|annotator|(cre|upd)atedat|leadtime|date|width|height|url|notes?|comments?)$/.test(
    titleKey(title),
  );
