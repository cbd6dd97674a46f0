//! Writes [ray queries](crate::ir::Operation::RayQuery).

use naga::{Block, Expression, RayFlag, RayQueryFunction, Statement, TypeInner};

use super::builder::{Builder, Expr};
use super::globals::intern;
use crate::ir::{MemoryId, Op, Type};

/// The triangles in each geometry of a mesh but the last. A host must build meshes so, and must give each placement its
/// position in the list as its custom data.
pub const GEOMETRY_TRIANGLES: u32 = 1 << 18;

// The members of naga's `RayIntersection`.
const KIND: u32 = 0;
const T: u32 = 1;
const CUSTOM_DATA: u32 = 2;
const GEOMETRY: u32 = 5;
const PRIMITIVE: u32 = 6;
const BARYCENTRICS: u32 = 7;

impl Builder<'_, '_> {
    /// Runs a query to its end, and returns its results.
    pub(super) fn ray_query(&mut self, accelerator: MemoryId, operands: &[Expr]) -> [Expr; 6] {
        let acceleration_structure = self.global(self.globals.accelerators[&accelerator]);
        let descriptor = self.ray(operands);
        let ty = intern(&mut self.globals.out, TypeInner::RayQuery { vertex_return: false });
        let query = self.local(None, ty);
        for fun in
            [RayQueryFunction::Begin, RayQueryFunction::Initialize { acceleration_structure, descriptor }]
        {
            self.push(Statement::RayQuery { query, fun });
        }
        let body = self.nested(|out| {
            let result = out.expr(Expression::RayQueryProceedResult);
            out.push(Statement::RayQuery { query, fun: RayQueryFunction::Proceed { result } });
            let is_over = out.not(result);
            out.when(is_over, |out| out.push(Statement::Break));
        });
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });

        self.globals.out.generate_ray_intersection_type();
        let found = self.expr(Expression::RayQueryGetIntersection { query, committed: true });
        let [kind, t, placement, geometry, primitive, weights] =
            [KIND, T, CUSTOM_DATA, GEOMETRY, PRIMITIVE, BARYCENTRICS]
                .map(|member| self.member(found, member));
        let [t, u, v] = [t, self.member(weights, 0), self.member(weights, 1)]
            .map(|float| self.bitcast(float, Type::F32, Type::U32));
        let first = self.with_constant(Op::Mul, geometry, GEOMETRY_TRIANGLES);
        [kind, t, u, v, placement, self.on_words(Op::Add, first, primitive)]
    }

    /// naga's `RayDesc`. wgpu's checks make a ray miss that is not finite, or that ends before it starts.
    fn ray(&mut self, operands: &[Expr]) -> Expr {
        let [origin, direction] = [&operands[..3], &operands[3..6]].map(|xyz| self.vector(xyz, Type::F32));
        let t_max = self.bitcast(operands[6], Type::U32, Type::F32);
        let stop = self.with_constant(Op::Mul, operands[7], RayFlag::TERMINATE_ON_FIRST_HIT.bits());
        let flags = self.with_constant(Op::Or, stop, RayFlag::FORCE_OPAQUE.bits());
        let (mask, t_min) = (self.u32(0xff), self.constant(Type::F32, f32::MIN_POSITIVE.to_bits()));
        let ty = self.globals.out.generate_ray_desc_type();
        self.expr(Expression::Compose { ty, components: vec![flags, mask, t_min, t_max, origin, direction] })
    }
}
