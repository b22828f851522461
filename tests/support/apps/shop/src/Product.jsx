import { useParams } from "react-router";
import { useApi } from "./api.js";

export default function Product() {
  const product = useApi(`/products/${useParams().id}.json`);
  const stock = useApi("/private/stock.json");
  if (!product) return <p>Loading…</p>;
  return (
    <main>
      <title>{product.name}</title>
      <h1>{product.name}</h1>
      {product.text.split("\n\n").map((paragraph) => (
        <p key={paragraph}>{paragraph}</p>
      ))}
      {stock && <p>{stock.count} left</p>}
    </main>
  );
}
