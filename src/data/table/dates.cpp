// Dates as 2024-01-31, 2024/01/31, 31/01/2024, 1/31/24, 31.01.2024, 31 Jan 2024, January 31, 2024,
// 2024-01 or Jan 2024, with or without a time such as T13:05:00.5+01:00 or 1:05 PM.

#include <algorithm>
#include <array>
#include <chrono>

#include "data/table/spelling.h"

namespace lamina::data {
namespace {

constexpr std::array<std::string_view, 12> month_names = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};

struct DateField {
  int value = 0;
  std::size_t digits = 0;  ///< 0 for a month's name.
};

class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view take_run(std::string_view of) {
    const std::string_view run = rest_.substr(0, rest_.find_first_not_of(of));
    rest_.remove_prefix(run.size());
    return run;
  }

  std::optional<DateField> number() {
    const std::string_view run = take_run("0123456789");
    if (run.empty() || run.size() > 4) return std::nullopt;
    DateField field = {0, run.size()};
    for (const char digit : run) field.value = 10 * field.value + (digit - '0');
    return field;
  }

  std::optional<DateField> field() {
    const std::string_view word = take_run("abcdefghijklmnopqrstuvwxyz");
    if (word.empty()) return number();
    const auto* month = std::ranges::find_if(
        month_names, [&](std::string_view name) { return name.starts_with(word); });
    if (word.size() < 3 || month == month_names.end()) return std::nullopt;
    return DateField{static_cast<int>(month - month_names.begin()) + 1, 0};
  }

  /// The seconds that the rest of the text adds to midnight, or NaN.
  double time() {
    if (done()) return 0;
    if (!take("t") && take_run(", ").empty()) return NAN;
    double hours = up_to(24);
    const double minutes = take(":") ? up_to(59) : NAN;
    const double seconds = take(":") ? plain_number(take_run("0123456789."), '.').value_or(NAN) : 0;
    take_run(" ");
    if (const bool late = take("pm"); late || take("am")) {
      hours = hours <= 12 ? std::fmod(hours, 12) + (late ? 12 : 0) : NAN;
    }
    const double offset = zone_minutes();
    return done() && seconds < 61 ? 3600 * hours + 60 * (minutes - offset) + seconds : NAN;
  }

 private:
  double up_to(int most) {
    const auto found = number();
    return found && found->value <= most ? static_cast<double>(found->value) : NAN;
  }

  double zone_minutes() {
    take_run(" ");
    if (take("z") || take("utc") || take("gmt") || done()) return 0;
    const bool west = take("-");
    const auto first = west || take("+") ? number() : std::nullopt;
    if (!first) return NAN;
    const int hours = first->digits == 4 ? first->value / 100 : first->value;
    const int packed_minutes = first->digits == 4 ? first->value % 100 : 0;
    return (west ? -1 : 1) * (60 * hours + (take(":") ? up_to(59) : packed_minutes));
  }

  std::string_view rest_;
};

/// NaN if there is no such day. A year of two digits is from 1969 to 2068, as in POSIX.
double midnight_of(DateField year, DateField month, DateField day) {
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 ||
      day.digits > 2)
    return NAN;
  if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
  const auto date = std::chrono::year(year.value) / month.value / day.value;
  if (!date.ok()) return NAN;
  return 86400.0 * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

DateReadings either_way(double seconds) { return {seconds, seconds}; }

DateReadings month_readings(DateField a, std::string_view mark, DateField b) {
  const DateField first_day = {1, 1};
  if (a.digits == 4 && b.digits == 2 && mark == "-")
    return either_way(midnight_of(a, b, first_day));
  return a.digits == 0 && b.digits == 4 ? either_way(midnight_of(b, a, first_day)) : DateReadings{};
}

DateReadings day_readings(DateField a, std::string_view mark, DateField b, DateField c) {
  if (a.digits == 4) return either_way(midnight_of(a, b, c));
  if (a.digits == 0) return either_way(midnight_of(c, a, b));
  if (b.digits == 0) return either_way(midnight_of(c, b, a));
  // 1.2.10 is a version.
  if (mark == "." && c.digits == 2 && a.digits + b.digits < 4) return {};
  return {midnight_of(c, b, a), midnight_of(c, a, b), mark == "."};
}

}  // namespace

std::optional<DateReadings> read_date(std::string_view text) {
  constexpr std::string_view marks = "-/., ";
  DateScanner scanner(text);
  const auto a = scanner.field();
  const std::string_view mark = scanner.take_run(marks);
  const auto b = scanner.field();
  if (!a || !b || mark.empty()) return std::nullopt;

  DateReadings readings = month_readings(*a, mark, *b);
  if (!scanner.done()) {
    const bool same_marks = scanner.take_run(marks) == mark;
    const bool names_month = a->digits == 0 || b->digits == 0;
    const auto c = scanner.number();
    if (!c || !(names_month || (same_marks && (mark == "-" || mark == "/" || mark == "."))))
      return std::nullopt;
    readings = day_readings(*a, mark, *b, *c);
    const double time = scanner.time();
    readings.day_first += time;
    readings.month_first += time;
  }
  if (std::isnan(readings.day_first) && std::isnan(readings.month_first)) return std::nullopt;
  return readings;
}

}  // namespace lamina::data
