// What the numbers are called, what they mean, and how they are written.
"use strict";

// For each column, its heading and its meaning. A rule's left is what a basket has, and its right is the offer.
const WORDS = {
  left: ["If a basket has", "the rule's left, or antecedent"],
  right: ["Offer", "its right, or consequent"],
  count: ["Baskets", "that hold both sides"],
  support: ["Support", "those baskets, as a share of all"],
  confidence: ["Confidence", "share of baskets with the left that have the offer too"],
  lift: ["Lift", "times as often as in all baskets; 1 is no link"],
  leverage: ["Leverage", "support beyond chance; 0 is no link"],
  conviction: ["Conviction", "times fewer misses than by chance; ∞ is no miss"],
  zhang: ["Zhang", "from −1, never together, to 1; 0 is no link"],
  jaccard: ["Jaccard", "baskets with both sides, over those with either"],
  certainty: ["Certainty", "1 is no miss; 0 is no link"],
  kulczynski: ["Kulczynski", "mean confidence of the rule and its reverse"],
  chi_squared: ["Chi-squared", "evidence of a link; above 3.84 is seldom chance"],
  p_value: ["P-value", "chance of so many baskets if there is no link"],
  adjusted_p_value: ["Adjusted p-value", "that chance, allowing for every rule tried"],
};
const SIDES = ["left", "right"];
const SHARES = ["support", "confidence"];

const whole = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${whole(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;
const listed = (texts) => new Intl.ListFormat("en").format(texts);
const spoken = (measure) => WORDS[measure][0].toLowerCase();

// A measure in the unit that the reader sees and types.
const scaled = (measure, value) => (SHARES.includes(measure) ? 100 * value : value);

// The same to three digits. A share becomes 100% only when it is that.
function rounded(measure, value) {
  const number = scaled(measure, value);
  if (measure === "count" || Math.abs(number) >= 1000) return Math.round(number);
  return Math.min(Number(number.toPrecision(3)), SHARES.includes(measure) && value < 1 ? 99.9 : Infinity);
}

function written(measure, value) {
  const number = rounded(measure, value);
  if (number === Infinity) return "∞";
  const text = measure === "count" || Math.abs(number) >= 100 ? whole(number) : number.toPrecision(3);
  return SHARES.includes(measure) ? `${text}%` : text;
}
