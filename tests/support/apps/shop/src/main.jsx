import { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Navigate, Route, Routes } from "react-router";
import "./shop.css";

const Catalog = lazy(() => import("./Catalog.jsx"));
const Product = lazy(() => import("./Product.jsx"));

createRoot(document.getElementById("root")).render(
  <BrowserRouter>
    <nav>
      <img src="/logo.png" alt="" /> <Link to="/">Catalog</Link> <Link to="/sale">Sale</Link>
    </nav>
    <Suspense fallback={<p>Loading…</p>}>
      <Routes>
        <Route path="/" element={<Catalog />} />
        <Route path="/products/:id" element={<Product />} />
        <Route path="/sale" element={<Navigate to="/products/0" replace />} />
      </Routes>
    </Suspense>
  </BrowserRouter>,
);
