//! What a test program printed about itself: lines of a label and its values.

pub struct Printed(pub String);

impl Printed {
    /// The words of each line.
    pub fn lines(&self) -> impl Iterator<Item = Vec<&str>> {
        self.0.lines().map(|line| line.split(' ').collect())
    }

    /// The values of each line that has this label. There must be such a line.
    #[track_caller]
    pub fn rows(&self, label: &str) -> Vec<Vec<&str>> {
        let labelled = self.lines().filter(|words| words[0] == label);
        let rows: Vec<_> = labelled.map(|words| words[1..].to_vec()).collect();
        assert!(!rows.is_empty(), "the program printed no `{label}`:\n{}", self.0);
        rows
    }

    /// The first value of each line that has this label.
    #[track_caller]
    pub fn all(&self, label: &str) -> Vec<&str> {
        self.rows(label).iter().map(|values| values[0]).collect()
    }

    /// The first value of the first line that has this label.
    #[track_caller]
    pub fn get(&self, label: &str) -> &str {
        self.all(label)[0]
    }
}
