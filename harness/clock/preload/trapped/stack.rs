//! The stack that the kernel gives a new program: a count, its arguments, its variables, and then the
//! auxiliary vector, which has pairs of a key and a value.

use core::ffi::c_int;

use crate::exec::{each, value_of};
use crate::system::{Text, Texts};

pub const SEGMENTS: usize = 3;
pub const SEGMENT_COUNT: usize = 5;
pub const INTERPRETER: usize = 7;
pub const ENTRY: usize = 9;
pub const PATH: usize = 31;
pub const VDSO: usize = 33;

pub struct Stack {
    pub arguments: Texts,
    pub variables: Texts,
}

impl Stack {
    /// The arguments of `main` must be where the kernel put them, and no other thread may be running.
    pub unsafe fn new(count: c_int, arguments: Texts) -> Self {
        Self { arguments, variables: arguments.wrapping_add(count as usize + 1) }
    }

    /// What the stack pointer is at a program's entry.
    pub fn top(&self) -> Texts {
        self.arguments.wrapping_sub(1)
    }

    fn pairs(&self) -> impl Iterator<Item = *mut [usize; 2]> + use<> {
        // SAFETY: the vector follows the null after the variables, and ends with a key of zero.
        unsafe {
            let first = self.variables.add(each(self.variables).count() + 1) as *mut [usize; 2];
            (0..).map(move |index| first.add(index)).take_while(|pair| (**pair)[0] != 0)
        }
    }

    /// Zero if there is no such key.
    pub fn get(&self, key: usize) -> usize {
        // SAFETY: each is a pair of the vector.
        self.pairs().map(|pair| unsafe { *pair }).find(|pair| pair[0] == key).map_or(0, |it| it[1])
    }

    pub fn set(&mut self, key: usize, value: usize) {
        // SAFETY: each is a pair of the vector.
        unsafe {
            self.pairs().filter(|pair| (**pair)[0] == key).for_each(|pair| (*pair)[1] = value)
        };
    }

    /// Removes a variable, and gives its value.
    pub fn take_variable(&mut self, name: &[u8]) -> Option<Text> {
        // SAFETY: all that follows the variable, up to the vector's last pair, moves down by one word.
        unsafe {
            let (index, value) = (each(self.variables).enumerate())
                .find_map(|(index, it)| Some((index, value_of(it, name)?)))?;
            let end = self.pairs().last()?.add(2).cast::<Text>();
            let gap = self.variables.add(index).cast_mut();
            gap.copy_from(gap.add(1), end.offset_from_unsigned(gap) - 1);
            Some(value.as_ptr().cast())
        }
    }
}
