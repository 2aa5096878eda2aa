//! What each build must say of a slot.

use crate::layout_dump::Slot;
use crate::support::*;
use crate::tables::TableCheck;

pub fn check(table: &TableCheck, index: usize, shown: &Value) {
    let wanted = &table.wanted().slots[index];
    let entry = table.entries()[index];
    let check = SlotCheck { table, wanted, shown };
    check.expect(json!({"index": index, "address": format!("{entry:#x}")}));

    if entry == 0 {
        check.null();
    } else if wanted.is_pure {
        check.pure();
    } else if table.case.build.has_symbols() {
        check.named();
    } else {
        check.nameless();
    }
}

struct SlotCheck<'a> {
    table: &'a TableCheck<'a>,
    wanted: &'a Slot,
    shown: &'a Value,
}

impl SlotCheck<'_> {
    #[track_caller]
    fn expect(&self, fields: Value) {
        if !has_fields(self.shown, &fields) {
            println!("clang lays this slot out as {:?}", self.wanted);
        }
        assert_fields(self.shown, fields);
    }

    fn name(&self) -> String {
        self.table.case.function_name(self.wanted.class, &self.wanted.method)
    }

    fn null(&self) {
        // g++ refers weakly to the handler of pure calls, so a static program has null instead.
        // clang has none in a relative table, and drops the handler where nothing calls it.
        let build = self.table.case.build;
        let is_missing_handler =
            (build.is_static() || build.has_relative_vtables() || build.empties_unused_slots())
                && self.wanted.is_pure
                && !self.wanted.is_unused;
        if is_missing_handler {
            self.pure();
        } else {
            self.expect(json!({"kind": "null", "function": null, "thunk": null}));
        }
    }

    /// Every pure slot holds the same handler, so only debug info tells which method it is.
    fn pure(&self) {
        let case = self.table.case;
        self.expect(json!({"kind": "pure", "thunk": null}));
        if !case.build.has_debug_info() {
            // Related classes may tell the method, with or without its class.
            if let Some(shown) = self.shown["function"].as_str() {
                let name = self.name();
                let is_right = shown == name || name.ends_with(&format!("::{shown}"));
                assert!(is_right, "wanted {name} in {}", self.shown);
            }
            return;
        }

        self.expect(json!({"function": self.name()}));
    }

    fn named(&self) {
        if self.is_folded_trap() && self.shown["function"].is_null() {
            let names = items(&self.shown["other_names"]);
            let is_listed = names.iter().any(|name| text(name).ends_with(&self.name()));
            assert!(is_listed, "wanted {} among the names in {}", self.name(), self.shown);
            return;
        }
        let kind = if self.is_thunk() { "thunk" } else { "function" };
        self.expect(json!({"kind": kind, "destructor": self.wanted.destructor}));
        if !self.holds_destructor_of_a_base() {
            self.expect(json!({"function": self.name()}));
        }
        if self.is_thunk() {
            self.expect_adjustments();
            self.expect(json!({"thunk": {"decoded": false}}));
        } else {
            self.expect(json!({"thunk": null}));
        }
    }

    /// clang compiles the destructors that an abstract class can never run to a trap. Once those
    /// are folded, a base's and the class's own are the same code.
    fn is_folded_trap(&self) -> bool {
        let case = self.table.case;
        case.build.folds_identical_code()
            && self.wanted.destructor.is_some()
            && case.hierarchy.is_abstract(self.wanted.class)
    }

    /// Where a destructor only calls that of one base, clang's optimiser uses the base's instead.
    fn holds_destructor_of_a_base(&self) -> bool {
        let case = self.table.case;
        let is_shown =
            |base: usize| self.shown["function"] == case.function_name(base, &format!("~K{base}"));
        case.build.is_clang()
            && case.build.is_optimised()
            && self.wanted.destructor.as_deref() == Some("complete")
            && !case.hierarchy.classes[self.wanted.class].has_destructor
            && case.hierarchy.subobjects(self.wanted.class).iter().any(|base| is_shown(base.class))
    }

    /// In a stripped file only a thunk can be told, by its instructions.
    fn nameless(&self) {
        self.expect(json!({"function": null, "symbol": null}));
        let is_decoded = self.shown["kind"] == "thunk";
        if self.must_be_decoded() || (self.is_thunk() && is_decoded) {
            self.expect(json!({"kind": "thunk", "thunk": {"decoded": true}}));
            self.expect_adjustments();
            self.expect(json!({"function_address": format!("{:#x}", self.destination())}));
        } else {
            self.expect(json!({"kind": "unknown", "thunk": null}));
        }
    }

    /// Whether the slot's code is sure to do nothing but adjust `this` and go to its function.
    fn must_be_decoded(&self) -> bool {
        let case = self.table.case;
        let class = &case.hierarchy.classes[self.wanted.class];
        let is_declared = self.wanted.destructor.is_none() || class.has_destructor;
        let may_be_inlined = case.build.is_optimised() && !(class.forbids_inlining && is_declared);
        self.is_thunk() && !self.wanted.adjusts_result && !may_be_inlined
    }

    fn is_thunk(&self) -> bool {
        self.wanted.this_fixed != 0 || self.wanted.vcall_at.is_some() || self.wanted.adjusts_result
    }

    /// What the thunk adds to `this` in all.
    fn this_total(&self) -> i64 {
        let fixed = self.wanted.this_fixed;
        let Some(vcall_at) = self.wanted.vcall_at else { return fixed };
        fixed + self.table.table_at(self.table.wanted().offset + fixed).offset_at(vcall_at)
    }

    fn expect_adjustments(&self) {
        let thunk = json!({
            "this_total": self.this_total(),
            "this_fixed": self.wanted.this_fixed,

            "return": if self.wanted.adjusts_result { json!({}) } else { json!(null) },
        });
        self.expect(json!({"thunk": thunk}));

        // g++ and clang disagree on whether a covariant thunk reads a vcall offset that is 0.
        let is_disputed = !self.table.case.build.is_clang()
            && self.wanted.adjusts_result
            && self.this_total() == 0;
        if !is_disputed {
            let vcall = self.wanted.vcall_at.map(|distance| json!({"at": distance}));
            self.expect(json!({"thunk": {"vcall": vcall}}));
        }
    }

    /// The address of the thunk's function, from its own slot in the table where `this` arrives.
    fn destination(&self) -> u64 {
        let arrival = self.table.table_at(self.table.wanted().offset + self.this_total());
        let is_own = |slot: &Slot| {
            slot.method == self.wanted.method
                && slot.destructor == self.wanted.destructor
                && !slot.adjusts_result
        };
        let index = arrival.wanted().slots.iter().position(is_own);
        arrival.entries()[index.expect("an overrider has a slot in its own class's table")]
    }
}
