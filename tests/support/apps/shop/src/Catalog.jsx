import { Link } from "react-router";
import { useApi } from "./api.js";

export default function Catalog() {
  const products = useApi("/products.json");
  if (!products) return <p>Loading…</p>;
  return (
    <main>
      <title>Catalog</title>
      {products.map(({ id, name }) => (
        <p key={id}>
          <Link to={`/products/${id}`}>{name}</Link>
        </p>
      ))}
    </main>
  );
}
