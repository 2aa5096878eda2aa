//! What a hierarchy's program printed about its own objects. Classes are given by number.

use std::collections::BTreeMap;

use crate::support::{Printed, hex};

pub struct Object {
    pub class: usize,
    pub address: u64,
    pub size: u64,
    pub parts: Vec<Part>,
    /// By the offset of the vptr.
    pub tables: BTreeMap<i64, Table>,
    pub fields: Vec<Field>,
    pub calls: Vec<Call>,
}

/// The object itself, or one of its bases.
#[derive(Debug)]
pub struct Part {
    pub class: usize,
    pub offset: i64,
    pub is_virtual: bool,
}

pub struct Table {
    pub vptr: u64,
    /// What lies at the vptr, read as slots. The program reads on past the table's end.
    pub entries: Vec<u64>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    pub offset: i64,
    pub size: i64,
    pub name: String,
}

/// A virtual call that the program made, and where it arrived.
pub struct Call {
    pub pointer: String,
    pub pointer_class: usize,
    pub method: String,
    pub reached_class: usize,
    pub reached_method: String,
    pub this: String,
}

pub fn parse(printed: &Printed) -> Vec<Object> {
    let mut objects = Vec::new();
    for words in printed.lines() {
        if let ["object", class, address, size] = words[..] {
            objects.push(Object {
                class: class.parse().unwrap(),
                address: hex(address),
                size: size.parse().unwrap(),
                parts: Vec::new(),
                tables: BTreeMap::new(),
                fields: Vec::new(),
                calls: Vec::new(),
            });
        } else {
            objects.last_mut().expect("an object comes first").add(&words);
        }
    }
    objects
}

impl Object {
    fn add(&mut self, words: &[&str]) {
        let offset = (hex(words[1]) - self.address) as i64;
        match *words {
            ["part", _, class, is_virtual] => self.parts.push(Part {
                class: class.parse().unwrap(),
                offset,
                is_virtual: is_virtual.parse().unwrap(),
            }),
            ["table", _, vptr, ref entries @ ..] => {
                let entries = entries.iter().map(|entry| hex(entry)).collect();
                self.tables.insert(offset, Table { vptr: hex(vptr), entries });
            }
            ["field", _, size, name] => {
                self.fields.push(Field { offset, size: size.parse().unwrap(), name: name.into() });
            }
            ["call", pointer, pointer_class, method, reached_class, reached_method, this] => {
                self.calls.push(Call {
                    pointer: pointer.into(),
                    pointer_class: pointer_class.parse().unwrap(),
                    method: method.into(),
                    reached_class: reached_class.parse().unwrap(),
                    reached_method: reached_method.into(),
                    this: this.into(),
                })
            }
            _ => panic!("the program printed {words:?}"),
        }
    }
}
