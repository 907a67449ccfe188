#pragma once

#include <string_view>

namespace lamina::report {

inline constexpr std::string_view style = R"css(
* { box-sizing: border-box }
body { margin: 0; background: #f3f5f8; color: #0f172a; font: 15px/1.5 system-ui, sans-serif;
  overflow-wrap: anywhere }
header, main, footer { max-width: 1200px; margin: auto; padding: 0 20px }
h1 { margin: 36px 0 2px; font-size: 28px; line-height: 1.2 }
h2 { margin: 0 0 4px; font-size: 19px }
h3 { margin: 0 0 6px; font-size: 16px }
header p, .note, footer { color: #526077 }
header p { margin: 0 }
footer { padding-bottom: 32px; font-size: 13px }
nav { display: flex; flex-wrap: wrap; gap: 4px 20px; margin: 14px 0 20px }
a { color: #1f6fb5; text-decoration: none }
a:hover { text-decoration: underline }
section, .card { background: #fff; border: 1px solid #e1e6ee; border-radius: 10px }
section { margin-bottom: 18px; padding: 20px 22px }
.note { margin: 0 0 12px }
.cards { display: flex; flex-wrap: wrap; gap: 18px; margin-bottom: 18px }
.card { flex: 1 1 200px; padding: 14px 22px; color: #526077 }
.card b { margin-right: 4px; color: #0f172a; font-size: 30px; font-weight: 600 }
.card div:first-child::first-letter { text-transform: uppercase }
.finding { margin-top: 12px; padding: 14px 18px; border-left: 4px solid #e07b00; border-radius: 4px;
  background: #fff8ee }
.finding.healthy { border-color: #0f9b74; background: #eefaf5 }
.finding p { margin: 0 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 20px; margin: 0 }
dt { color: #526077 }
dd { margin: 0 }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr));
  gap: 12px 24px }
.gallery > svg { width: 100%; max-width: 560px; height: auto; justify-self: center }
.gallery > svg:last-child:nth-child(odd) { grid-column: 1 / -1 }
.scroll { margin: 8px 0; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 6px 10px; border-bottom: 1px solid #e8ecf1; text-align: right; white-space: nowrap }
th { color: #526077; font-weight: 600 }
th.text, td.text { text-align: left }
td.wrap { white-space: normal }
td svg { display: block }
tr.best { background: #eef5fc; font-weight: 600 }
.quiet { color: #64748b; font-weight: 400 }
@media print { body { background: #fff } nav { display: none } svg, .finding { break-inside: avoid } }
)css";

}  // namespace lamina::report
