#include "ranks/ranks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <new>
#include <ranges>

#include "base/fail.h"

namespace lamina {
namespace {

Error as_error(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::out_of_memory, "out of host memory"};
  } catch (const std::exception& error) {
    return {ErrorKind::invalid_argument, error.what()};
  } catch (...) {
    return {ErrorKind::invalid_argument, "a callback threw"};
  }
}

/// Names and values in turn, each ended by a null.
std::string packed(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{0}{2}{1}{2}", name, value, '\0');
  return text;
}

Settings unpacked(const std::string& text) {
  const auto words = text | std::views::split('\0') | std::ranges::to<std::vector<std::string>>();
  Settings settings;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) settings[words[i]] = words[i + 1];
  return settings;
}

std::vector<std::string> differences(Settings first, Settings other) {
  for (const std::string& name : other | std::views::keys) first.try_emplace(name, "none");
  std::vector<std::string> found;
  for (const auto& [name, value] : first) {
    const std::string& others = other.try_emplace(name, "none").first->second;
    if (others != value) found.push_back(fmt::format("{} ({} against {})", name, others, value));
  }
  return found;
}

}  // namespace

std::vector<Ranks::Word> Ranks::confer(Word own, const std::exception_ptr& failure,
                                       Where where) const {
  const std::string_view file = where.file_name();
  own.occasion = std::hash<std::string_view>()(file.substr(file.rfind('/') + 1)) + where.line();
  own.has_failed = failure != nullptr;
  if (failure) own.kind = as_error(failure).kind();
  if (failure && own.kind == ErrorKind::device && *gpus_exchange_) std::rethrow_exception(failure);
  const std::vector<Word> words = gather(own);

  if (const auto failed = std::ranges::find(words, true, &Word::has_failed);
      failed != words.end()) {
    const auto messages = gather_text(failure ? as_error(failure).what() : "");
    if (failure) std::rethrow_exception(failure);
    const auto rank = failed - words.begin();
    fail(failed->kind, "rank {}: {}", rank, messages[rank]);
  }
  for (const auto& [rank, word] : std::views::enumerate(words)) {
    require(word.occasion == words.front().occasion,
            "rank {} is doing other work than rank 0; every rank must make the same calls, to one "
            "version of lamina",
            rank);
  }
  return words;
}

std::vector<std::string> Ranks::gather_text(std::string own) const {
  const std::vector<std::size_t> sizes = gather(own.size());
  own.resize(std::ranges::max(sizes));
  std::string all(own.size() * sizes.size(), '\0');
  communicator_->gather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(all)));
  std::vector<std::string> texts;
  texts.reserve(sizes.size());
  for (const std::size_t size : sizes) texts.push_back(all.substr(texts.size() * own.size(), size));
  return texts;
}

void Ranks::agree(const Settings& settings, Where where) const {
  const std::string own = packed(settings);
  const auto digest = [&] { return std::hash<std::string>()(own); };
  const auto unless_different = [](std::size_t a, std::size_t b) { return a == b ? a : 0; };
  if (together(digest, unless_different, where) != 0) return;

  const std::vector<std::string> all = gather_text(own);
  for (const auto& [rank, text] : std::views::enumerate(all)) {
    const std::vector<std::string> found = differences(unpacked(all.front()), unpacked(text));
    require(found.empty(),
            "every rank needs the same data and options, but rank {} differs from rank 0 in its {}",
            rank, fmt::join(found, " and its "));
  }
}

}  // namespace lamina
