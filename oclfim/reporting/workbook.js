// Rules as an .xlsx file. A CSV file would not do: a spreadsheet reads 007 in it as 7, and =1+1 as a formula.
"use strict";

const SHEET_ROWS = 1048576; // the limits of a sheet
const CELL_CHARACTERS = 32767;
const STYLE = { number: 0, text: 1, share: 2, heading: 3, measure: 4 }; // places in cellXfs, below

const SCHEMAS = "http://schemas.openxmlformats.org";
const SHEET_SCHEMA = `${SCHEMAS}/spreadsheetml/2006/main`;
const LINK_SCHEMA = `${SCHEMAS}/officeDocument/2006/relationships`;
const SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml";

function links(targets) {
  const each = Object.entries(targets).map(
    ([kind, target]) => `<Relationship Id="${kind}" Type="${LINK_SCHEMA}/${kind}" Target="${target}"/>`,
  );
  return `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${each.join("")}</Relationships>`;
}

// All of a workbook but its sheet.
const FIXED_PARTS = {
  "[Content_Types].xml": `<Types xmlns="${SCHEMAS}/package/2006/content-types">
    <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
    <Override PartName="/xl/workbook.xml" ContentType="${SHEET_TYPE}.sheet.main+xml"/>
    <Override PartName="/xl/styles.xml" ContentType="${SHEET_TYPE}.styles+xml"/>
    <Override PartName="/xl/worksheets/sheet1.xml" ContentType="${SHEET_TYPE}.worksheet+xml"/></Types>`,
  "_rels/.rels": links({ officeDocument: "xl/workbook.xml" }),
  "xl/_rels/workbook.xml.rels": links({ worksheet: "worksheets/sheet1.xml", styles: "styles.xml" }),
  "xl/workbook.xml": `<workbook xmlns="${SHEET_SCHEMA}" xmlns:r="${LINK_SCHEMA}">
    <sheets><sheet name="Rules" sheetId="1" r:id="worksheet"/></sheets></workbook>`,
  "xl/styles.xml": `<styleSheet xmlns="${SHEET_SCHEMA}">
    <fonts><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
    <fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
    <borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>
    <cellXfs><xf/><xf numFmtId="49" applyNumberFormat="1"/><xf numFmtId="10" applyNumberFormat="1"/>
      <xf fontId="1" applyFont="1"/><xf numFmtId="2" applyNumberFormat="1"/></cellXfs>
    <cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`,
};

// What XML cannot hold is written _xHHHH_, and so is the underscore of a text that looks like that.
function cellText(text) {
  const hex = (character) => character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text
    .slice(0, CELL_CHARACTERS)
    .replace(/_(?=x[0-9a-f]{4}_)|[\0-\x08\x0b-\x1f\ufffe\uffff]/gi, (character) => `_x${hex(character)}_`)
    .replace(/[&<>]/g, (character) => `&#x${hex(character)};`);
}

// Each cell is a value and a style. There are fewer than 26 columns.
function sheetRow(cells, row) {
  const each = cells.map(([value, style], column) => {
    const opening = `<c r="${String.fromCharCode(65 + column)}${row + 1}" s="${style}"`;
    if (typeof value === "number") return `${opening}><v>${value}</v></c>`;
    return `${opening} t="inlineStr"><is><t xml:space="preserve">${cellText(value)}</t></is></c>`;
  });
  return `<row r="${row + 1}">${each.join("")}</row>`;
}

function ruleCell(group, rule, name) {
  if (SIDES.includes(name)) {
    const labels = group.names(rule[name]);
    const setApart = (label) => (labels.length > 1 && label.includes(",") ? JSON.stringify(label) : label);
    return [labels.map(setApart).join(", "), STYLE.text];
  }
  if (rule[name] === Infinity) return ["∞", STYLE.text];
  return [rule[name], SHARES.includes(name) ? STYLE.share : name === "lift" ? STYLE.measure : STYLE.number];
}

function workbook(group, rules, columns) {
  const headings = columns.map((name) => [WORDS[name][0], STYLE.heading]);
  const rows = [headings, ...rules.map((rule) => columns.map((name) => ruleCell(group, rule, name)))];
  if (group.name !== null) {
    rows.forEach((row, at) => row.unshift(at ? [group.name, STYLE.text] : ["Group", STYLE.heading]));
  }
  const sheet = `<worksheet xmlns="${SHEET_SCHEMA}">
    <cols><col min="1" max="3" width="32" customWidth="1"/><col min="4" max="26" width="14" customWidth="1"/></cols>
    <sheetData>${rows.map(sheetRow).join("")}</sheetData></worksheet>`;
  return new Blob(zip({ ...FIXED_PARTS, "xl/worksheets/sheet1.xml": sheet }), { type: `${SHEET_TYPE}.sheet` });
}

const CRC_OF_BYTE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});
const crc32 = (bytes) => ~bytes.reduce((crc, byte) => (crc >>> 8) ^ CRC_OF_BYTE[(crc ^ byte) & 255], -1);

// The pieces of a ZIP archive that stores some texts uncompressed: each file after its header, and then a directory.
function zip(files) {
  const short = (number) => [number & 255, (number >>> 8) & 255];
  const long = (number) => [...short(number), ...short(number >>> 16)];
  const zeros = (bytes) => Array(bytes).fill(0);
  const [version, firstOf1980] = [short(20), short(0x21)];
  const [pieces, directory] = [[], []];
  let offset = 0;
  for (const [path, text] of Object.entries(files)) {
    const [name, content] = [path, text].map((string) => new TextEncoder().encode(string));
    const sizes = [...long(content.length), ...long(content.length), ...short(name.length), ...zeros(2)];
    const noFlagsMethodOrTime = zeros(6);
    const about = [...version, ...noFlagsMethodOrTime, ...firstOf1980, ...long(crc32(content)), ...sizes];
    const header = [...long(0x04034b50), ...about, ...name];
    directory.push(...long(0x02014b50), ...version, ...about, ...zeros(10), ...long(offset), ...name);
    pieces.push(Uint8Array.from(header), content);
    offset += header.length + content.length;
  }
  const count = short(Object.keys(files).length);
  const whereItLies = [...long(directory.length), ...long(offset)];
  const end = [...long(0x06054b50), ...zeros(4), ...count, ...count, ...whereItLies, ...zeros(2)];
  return [...pieces, Uint8Array.from([...directory, ...end])];
}
