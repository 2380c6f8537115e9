//! The compiled loop around many calls.

use samebits_engine::{Move, Place, Reached, Records, Routine, Series};

use super::*;

/// `inc dword [DATA]; mov eax, [DATA]; add ebx, edx; again: add eax, 3; dec ecx; jnz again; ret`
fn code() -> Vec<u8> {
    [
        &[0xFF, 0x05][..],
        &dword(DATA),
        &[0xA1],
        &dword(DATA),
        &[0x01, 0xD3, 0x83, 0xC0, 3, 0x49, 0x75, 0xFA, 0xC3],
    ]
    .concat()
}

/// Calls the code with each pair in ecx and edx, until one call is unusual. Gives eax after those before it.
fn run(cases: &[[u32; 2]], budget: u64) -> (Reached, Vec<u32>) {
    let [_, _, mut guest] = Guest::all(Width::Bits32, &code());
    let (mode, mut series) = (Mode::new(0x27F, 0x1F80).into(), Series::default());
    guest.machine.memory.write(STACK.end - 8, &GATE.to_le_bytes()).unwrap();
    guest.machine.set(gpr(4), (STACK.end - 8).into());
    guest.machine.checkpoint();
    let word =
        |at: usize, number| Move { bytes: at..at + 4, place: Place::Slot(gpr(number)), widening: None };
    let routine =
        Routine { inputs: vec![word(0, 1), word(4, 2)], outputs: vec![word(0, 0)], checked: vec![gpr(3)] };
    series.describe(routine, [CODE, GATE].map(|address| Location { address, mode }), vec![[u128::MAX, 0]]);
    let inputs: Vec<u8> = cases.as_flattened().iter().flat_map(|it| it.to_le_bytes()).collect();
    let mut outputs = vec![0; 4 * cases.len()];
    for round in 0..HOT {
        let records = Records { inputs: &inputs, outputs: &mut outputs, sizes: [8, 4], count: cases.len() };
        if let Some(reached) = guest.machine.run_series(&mut series, records, budget) {
            let usual =
                outputs.as_chunks().0.iter().take(reached.calls - usize::from(reached.stop.is_some()));
            return (reached, usual.map(|&bytes| u32::from_le_bytes(bytes)).collect());
        }
        guest.machine.rollback();
        guest.call(&[0, 1 + round % 9, 0]);
    }
    panic!("the loop was never compiled")
}

#[test]
fn each_call_begins_at_the_checkpoint() {
    let (reached, results) = run(&[[1, 0], [5, 0], [2, 0]], 1000);
    assert_eq!((reached.stop, results), (None, vec![4, 16, 7]));
}

#[test]
fn a_call_that_changes_a_checked_register_ends_the_loop() {
    let (reached, results) = run(&[[1, 0], [5, 1], [2, 0]], 1000);
    assert_eq!((reached.stop, results), (Some(Stop::Gate), vec![4]));
}

#[test]
fn each_call_has_the_whole_budget_and_no_more() {
    let needed = |turns: u64| 4 + 3 * turns;
    let (reached, results) = run(&[[9, 0], [9, 0], [10, 0], [1, 0]], needed(9));
    assert_eq!((reached.stop, results), (Some(Stop::BudgetSpent), vec![28, 28]));
}
