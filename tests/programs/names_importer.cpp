#include "report.h"
import geo.shapes;

geo::Named* named;

int main() {
  named = print("circle", new geo::Circle);
  finish();
}
