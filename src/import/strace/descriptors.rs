//! A table of descriptors that a fork copies in constant time and space.

use std::rc::Rc;

use super::processes::Subject;

const BRANCHES: u32 = 8;

/// A tree with a level for each digit of the number. Copies share all that neither has changed.
#[derive(Clone, Default)]
pub struct Descriptors(Option<Rc<Node>>);

#[derive(Clone, Default)]
struct Node {
    subject: Option<Rc<Subject>>,
    below: [Descriptors; BRANCHES as usize],
}

impl Descriptors {
    pub fn get(&self, number: u32) -> Option<&Subject> {
        let node = self.0.as_ref()?;
        match number {
            0 => node.subject.as_deref(),
            _ => node.below[(number % BRANCHES) as usize].get(number / BRANCHES),
        }
    }

    /// `None` closes it.
    pub fn set(&mut self, number: u32, subject: Option<Subject>) {
        let node = Rc::make_mut(self.0.get_or_insert_default());
        match number {
            0 => node.subject = subject.map(Rc::new),
            _ => node.below[(number % BRANCHES) as usize].set(number / BRANCHES, subject),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_shows_in_one_copy_and_at_one_number() {
        let mut parent = Descriptors::default();
        (0..100).for_each(|number| parent.set(number, Some(Subject::Stream)));
        let mut child = parent.clone();
        child.set(8, None);
        let closed =
            |table: &Descriptors| Vec::from_iter((0..101).filter(|it| table.get(*it).is_none()));
        assert_eq!((closed(&parent), closed(&child)), (vec![100], vec![8, 100]));
    }
}
