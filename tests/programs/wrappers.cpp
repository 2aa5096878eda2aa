// Optionals and variants, most of which still have the bytes of an object that they once held.
#include <memory>
#include <optional>
#include <string>
#include <variant>

struct Widget { virtual ~Widget() {} long size = 1; };
struct Gadget { virtual void run() {} };  // trivially destructible, which changes the layout
struct Panel { Widget first; };
struct Letter { char letter; };
void stop() {}

int main() {
  std::optional<Widget> full{std::in_place}, emptied{std::in_place};
  emptied.reset();
  std::optional<Gadget> emptied_trivial{std::in_place};
  emptied_trivial.reset();
  auto* to_emptied = &emptied;
  std::optional<std::optional<Widget>> inner_emptied{std::in_place, std::in_place};
  inner_emptied->reset();
  std::optional<std::optional<Widget>> outer_emptied{std::in_place, std::in_place};
  outer_emptied.reset();
  std::optional<std::unique_ptr<Widget>> owner{std::make_unique<Widget>()};

  using Choice = std::variant<std::monostate, Widget, Gadget, Letter, Panel>;
  Choice widget{Widget{}}, gadget{Gadget{}}, panel{Panel{}}, changed{Widget{}}, letter{Gadget{}};
  changed = std::monostate{};
  letter = Letter{*reinterpret_cast<char*>(&letter)};
  stop();
}
